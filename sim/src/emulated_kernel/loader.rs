//! What `execve` does: maps a program and its dynamic linker, and builds the first stack.

use super::cpu::ThreadRegisters;
use super::elf::{LoadPlan, SegmentToMap};
use super::errno::{Answer, ENOMEM};
use super::files::{HostFile, ResolvedPath};
use super::memory::{ADDRESS_LIMIT, AreaBacking, LOWEST_ADDRESS, MAPPING_CEILING, MemoryArea, Protection, bytes_of};
use super::modules::read_elf;
use super::threads::Thread;
use super::{Launch, Process, UID};
use crate::checkpoint::{stored, stored_as};
use anyhow::{Context, Result, anyhow, bail, ensure};
use pmusim_isa::PAGE_BYTES;
use std::ffi::OsString;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Where Linux puts a position-independent program when it does not randomise.
const PIE_BASE: u64 = 0xaaaa_aaaa_0000;
pub const STACK_TOP: u64 = ADDRESS_LIMIT;
pub const DEFAULT_STACK_BYTES: u64 = 8 << 20;
/// `mov x8, #139; svc #0`, which unwinders recognise.
const SIGRETURN_CODE: u64 = 0xd400_0001_d280_1168;

/// What `/proc/self` tells of the program.
#[derive(Default)]
pub struct ProcessImage {
    pub executable: PathBuf,
    /// Each string ends with a NUL.
    pub arguments: Vec<u8>,
    pub environment: Vec<u8>,
    pub auxiliary_vector: Vec<u8>,
    pub heap: Range<u64>,
    pub stack_bytes: u64,
}

stored_as!(struct ProcessImage => stored::ProcessImage {
    executable, arguments, environment, auxiliary_vector, heap, stack_bytes,
});

struct LoadedElf {
    plan: LoadPlan,
    bias: u64,
}

impl LoadedElf {
    fn entry(&self) -> u64 {
        self.plan.entry.wrapping_add(self.bias)
    }
}

fn joined(strings: &[OsString]) -> Vec<u8> {
    strings.iter().flat_map(|string| string.as_bytes().iter().copied().chain([0])).collect()
}

impl Process {
    pub(super) fn exec(&mut self, launch: &Launch) -> Result<()> {
        let name = launch.program.display();
        let path = launch.program.canonicalize().with_context(|| format!("cannot open {name}"))?;
        let program = self.load_file(&path, Some(PIE_BASE)).map_err(|error| anyhow!("cannot run {name}: {error}"))?;
        let heap = program.plan.pages.end.wrapping_add(program.bias);
        let interpreter = match &program.plan.interpreter {
            Some(interpreter) => Some(self.load_interpreter(interpreter).map_err(|error| anyhow!("{name} {error}"))?),
            None => None,
        };
        self.image = ProcessImage {
            executable: path,
            arguments: joined(&launch.arguments),
            environment: joined(&launch.environment),
            auxiliary_vector: Vec::new(),
            heap: heap..heap,
            stack_bytes: DEFAULT_STACK_BYTES,
        };
        ensure!(
            self.image.arguments.len() + self.image.environment.len() < DEFAULT_STACK_BYTES as usize / 16,
            "the arguments and environment are longer than 512 KiB; pass the data in a file"
        );
        let sp = self.map_trampoline().and_then(|()| self.build_stack(&program, interpreter.as_ref()));
        let sp = sp.map_err(|_| anyhow!("{name} cannot start in so little memory; raise process_memory"))?;
        let pc = interpreter.unwrap_or(program).entry();
        let name = launch.program.file_name().unwrap_or_default().as_bytes().iter().copied().take(15).collect();
        let registers = ThreadRegisters { sp, pc, ..ThreadRegisters::default() };
        self.threads.spawn(Thread { registers, name, affinity: self.threads.every_core(), ..Thread::default() });
        self.note_name();
        // The run starts where `execve` returns.
        self.memory.work = Default::default();
        Ok(())
    }

    fn load_interpreter(&mut self, name: &Path) -> Result<LoadedElf> {
        match self.paths.resolve(&self.paths.working_folder, name, true) {
            Ok(ResolvedPath::Host(path)) if path.exists() => {
                self.load_file(&path, None).map_err(|error| anyhow!("needs {}, but {error}", path.display()))
            }
            _ => bail!(
                "is dynamically linked and needs {}; pass --sysroot with a folder that has it, or link with -static",
                name.display()
            ),
        }
    }

    /// A movable file goes at `base`, or among the other mappings.
    fn load_file(&mut self, path: &Path, base: Option<u64>) -> Result<LoadedElf> {
        let file = self.open_host(path, 0, 0).ok().context("it is not a readable file")?;
        let bytes = read_elf(&file).context("it is not an ELF file")?;
        let plan = LoadPlan::parse(&bytes)?;
        let span = plan.pages.clone();
        let room = span.end - span.start + plan.alignment;
        let start = match base {
            _ if !plan.movable => Some(span.start),
            Some(base) => Some(base.next_multiple_of(plan.alignment)),
            None => self.memory.areas.find_gap(room).map(|gap| gap.next_multiple_of(plan.alignment)),
        };
        let fits = |&start: &u64| start >= LOWEST_ADDRESS && start + (span.end - span.start) <= MAPPING_CEILING;
        let bias = start.filter(fits).map(|start| start.wrapping_sub(span.start)).with_context(|| {
            format!("Linux cannot map it at {:#x}; if it is a bare-metal program, pass --mode bare-metal", span.start)
        })?;
        for segment in &plan.segments {
            self.map_segment(&file, segment, bias).ok().context("it does not fit in memory; raise process_memory")?;
        }
        self.note_module(&file, bytes, span.start.wrapping_add(bias)..span.end.wrapping_add(bias), bias);
        Ok(LoadedElf { plan, bias })
    }

    fn map_segment(&mut self, file: &HostFile, segment: &SegmentToMap, bias: u64) -> Answer<()> {
        let address = segment.address.wrapping_add(bias);
        let (start, file_end) = (address & !(PAGE_BYTES - 1), address + segment.file_bytes);
        let end = (address + segment.memory_bytes).next_multiple_of(PAGE_BYTES);
        self.memory.map(MemoryArea::anonymous(start..end, segment.protection, ""))?;
        if segment.file_bytes > 0 {
            let pages = start..file_end.next_multiple_of(PAGE_BYTES);
            let backing = AreaBacking::File { file: file.clone(), offset: segment.offset & !(PAGE_BYTES - 1) };
            self.memory.map(MemoryArea { backing, ..MemoryArea::anonymous(pages.clone(), Protection::DATA, "") })?;
            if segment.memory_bytes > segment.file_bytes {
                self.memory.write(file_end, &vec![0; (pages.end - file_end) as usize])?;
            }
            self.memory.protect(pages, segment.protection)?;
        }
        Ok(())
    }

    fn map_trampoline(&mut self) -> Answer<()> {
        let start = self.memory.areas.find_gap(PAGE_BYTES).ok_or(ENOMEM)?;
        let area = MemoryArea::anonymous(start..start + PAGE_BYTES, Protection::DATA, "[sigpage]");
        self.note_mapping(&area);
        self.memory.map(area)?;
        self.memory.write_words(start, &[SIGRETURN_CODE])?;
        self.signals.trampoline = start;
        self.memory.protect(start..start + PAGE_BYTES, Protection { read: true, write: false, execute: true })
    }

    /// Returns the stack pointer. The strings get whole pages, so their lengths do not move the program's stack.
    fn build_stack(&mut self, program: &LoadedElf, interpreter: Option<&LoadedElf>) -> Answer {
        let protection = Protection { execute: program.plan.executable_stack, ..Protection::DATA };
        let stack = MemoryArea::anonymous(STACK_TOP - self.image.stack_bytes..STACK_TOP, protection, "[stack]");
        self.note_mapping(&stack);
        self.memory.map(stack)?;

        let mut strings = vec![0; 16];
        self.random.fill(&mut strings);
        strings.extend(b"aarch64\0");
        let (random, platform, first_argument) = (0, 16, strings.len() as u64);
        let base = STACK_TOP
            - ((strings.len() + self.image.arguments.len() + self.image.environment.len() + 8) as u64)
                .next_multiple_of(PAGE_BYTES);
        let mut table = vec![self.image.arguments.iter().filter(|&&byte| byte == 0).count() as u64];
        for list in [&self.image.arguments, &self.image.environment] {
            for string in list.split_inclusive(|&byte| byte == 0) {
                table.push(base + strings.len() as u64);
                strings.extend(string);
            }
            table.push(0);
        }

        let uid = UID.into();
        let auxiliary = [
            [aux::HWCAP, self.features.hwcap()],
            [aux::PAGESZ, PAGE_BYTES],
            [aux::CLKTCK, 100],
            [aux::PHDR, program.plan.headers.wrapping_add(program.bias)],
            [aux::PHENT, 56],
            [aux::PHNUM, program.plan.header_count],
            [aux::BASE, interpreter.map_or(0, |interpreter| interpreter.bias)],
            [aux::FLAGS, 0],
            [aux::ENTRY, program.entry()],
            [aux::UID, uid],
            [aux::EUID, uid],
            [aux::GID, uid],
            [aux::EGID, uid],
            [aux::SECURE, 0],
            [aux::RANDOM, base + random],
            [aux::HWCAP2, 0],
            [aux::EXECFN, base + first_argument],
            [aux::PLATFORM, base + platform],
            [0, 0],
        ];
        self.image.auxiliary_vector = bytes_of(auxiliary.as_flattened());
        table.extend(auxiliary.as_flattened());
        let sp = (base - 8 * table.len() as u64) & !15;
        self.memory.write(base, &strings)?;
        self.memory.write_words(sp, &table)?;
        Ok(sp)
    }
}

/// The `AT_*` keys of the auxiliary vector.
mod aux {
    pub const PHDR: u64 = 3;
    pub const PHENT: u64 = 4;
    pub const PHNUM: u64 = 5;
    pub const PAGESZ: u64 = 6;
    pub const BASE: u64 = 7;
    pub const FLAGS: u64 = 8;
    pub const ENTRY: u64 = 9;
    pub const UID: u64 = 11;
    pub const EUID: u64 = 12;
    pub const GID: u64 = 13;
    pub const EGID: u64 = 14;
    pub const PLATFORM: u64 = 15;
    pub const HWCAP: u64 = 16;
    pub const CLKTCK: u64 = 17;
    pub const SECURE: u64 = 23;
    pub const RANDOM: u64 = 25;
    pub const HWCAP2: u64 = 26;
    pub const EXECFN: u64 = 31;
}
