//! Lays out RAM: the program, its initrd and device tree, translation tables and the spin table.

use super::device_tree::{self, Chosen};
use super::elf::{self, Executable};
use super::{BootOptions, LoadedKernel, LoadedProgram, Program, ProgramKind, Psci, Semihosting, StartState};
use super::{advice, identity_map, overlap, read_file};
use crate::board::{Board, MAX_CORES};
use crate::devices::Devices;
use anyhow::{Context, Result, anyhow, bail, ensure};
use pmusim_db::Note;
use pmusim_isa::{PAGE_BYTES, Ram};
use pmusim_notation::units::Size;
use pmusim_symbols::Module;
use std::ops::Range;
use std::sync::Arc;

const MIB: u64 = 1 << 20;
const KERNEL_ALIGNMENT: u64 = 2 * MIB;
const LONGEST_KERNEL_ARGUMENTS: usize = 2047;
const LARGEST_TREE: usize = 2 << 20;

/// Waits for the word at x3 to become an address, and goes there.
const SPIN_LOOP: [u32; 6] = [
    0xf940_0064, // ldr x4, [x3]
    0xb500_0064, // cbnz x4, . + 12
    0xd503_205f, // wfe
    0x17ff_fffd, // b . - 12
    0xaa1f_03e3, // mov x3, xzr
    0xd61f_0080, // br x4
];

struct RamLayout<'a> {
    board: &'a Board,
    ram: &'a Ram,
    taken: Vec<Range<u64>>,
}

/// For any program but a Linux one.
pub fn load(
    program: &Program,
    options: &BootOptions,
    board: &Board,
    ram: &Ram,
    devices: &mut Devices,
) -> Result<LoadedProgram> {
    let mut layout = RamLayout { board, ram, taken: Vec::new() };
    let is_kernel = program.kind == ProgramKind::Kernel;
    let mut entry = match is_kernel {
        true => StartState::new(board.entry.el.min(2), false),
        false => StartState::new(board.entry.el, board.entry.secure()),
    };
    let (mut notes, mut image, mut arguments) = (Vec::new(), None, options.arguments.clone());
    ensure!(is_kernel || options.vmlinux.is_none(), "--vmlinux applies only to a kernel Image");
    match program.kind {
        ProgramKind::Kernel => {
            ensure!(!options.caches_on, "a kernel turns the caches on itself; leave out --caches-on");
            ensure!(arguments.is_empty(), "a kernel takes its arguments from --append, as in --append '-- ls'");
            entry.pc = layout.put_kernel(program, image.insert(kernel_image(program)?))?;
            devices.prepare_for_kernel();
        }
        ProgramKind::Flat => {
            entry.pc = board.entry.address.0;
            layout.put_program(
                program,
                &[(board.entry.address.span(program.bytes.len() as u64), &program.bytes)],
                entry.pc,
            )?;
            notes.push(map(&module(program), layout.taken[0].clone(), 0));
        }
        ProgramKind::BareMetal | ProgramKind::LinuxProgram => {
            let file = Executable::parse(&program.bytes)?;
            entry.pc = file.entry();
            let parts: Vec<_> = file.segments.iter().map(|segment| (segment.footprint(), segment.bytes)).collect();
            layout.put_program(program, &parts, entry.pc)?;
            notes = symbol_notes(program, &file);
            // Newlib takes its first word for the program's name, while picolibc makes one up.
            if file.has_symbol("initialise_monitor_handles") {
                arguments.insert(0, program.path.file_name().unwrap_or_default().to_string_lossy().replace(' ', "_"));
            }
        }
    }

    let memory = board.main_memory();
    let mut free = layout.end_of_program().next_multiple_of(16)..memory.end;
    if options.caches_on {
        let base = layout.put_identity_map()?;
        free.end = if base > free.start { base } else { free.end };
        entry.system_registers.extend(identity_map::registers(entry.el, base));
    }
    let psci = Psci::new(board, &entry);
    let initrd = options.initrd.as_deref().map(read_file).transpose()?;
    let own_tree = options.dtb.as_deref().map(|path| read_file(path).map(|bytes| (path, bytes))).transpose()?;
    let in_tree = own_tree.as_ref().and_then(|(_, bytes)| device_tree::amend(bytes, &Chosen::default())?.arguments);
    let given = options.append.clone().or(in_tree.filter(|_| is_kernel));
    let mut chosen = Chosen { arguments: kernel_arguments(given, is_kernel)?, initrd: None };
    if let Some(bytes) = &initrd {
        chosen.initrd = Some(layout.put_above("the initrd", bytes)?);
    }
    let tree = match &own_tree {
        Some((path, bytes)) => Some(supplied_tree(path, bytes, &chosen, board, devices)?),
        None if board.gic().is_some() && (psci.is_some() || is_kernel) => {
            let tree = device_tree::generate(board, psci.as_ref().map(|psci| psci.conduit), &chosen);
            Some((tree.context("cannot describe the board in a device tree")?, board.pmu.device_tree))
        }
        None if initrd.is_some() || options.append.is_some() => {
            bail!("board {} has no device tree of its own to carry --initrd or --append; add --dtb", board.name)
        }
        None => None,
    };
    if let Some((bytes, _)) = &tree {
        let low = memory.start..memory.start + bytes.len() as u64;
        entry.x[0] = match (is_kernel || board.entry.spin_table.is_some(), layout.is_free(&low), program.kind) {
            (false, true, ProgramKind::Flat) => layout.put(low, bytes).start,
            // An ELF file finds it at the start of RAM, if it leaves room.
            (false, true, _) => layout.put(low, bytes).start * u64::from(options.dtb.is_some()),
            (false, false, ProgramKind::BareMetal) if options.dtb.is_none() => 0,
            _ => layout.put_above("the device tree", bytes)?.start,
        };
    }
    Ok(LoadedProgram {
        entries: layout.start_cores(&entry),
        psci,
        semihosting: Semihosting::new(arguments.join(" ").into_bytes(), free),
        notes,
        pmu_in_device_tree: tree.map(|(_, has_pmu)| has_pmu),
        kernel: image.map(|image| LoadedKernel {
            image,
            addresses: layout.taken[0].clone(),
            initrd: initrd.unwrap_or_default(),
            is_vmlinux: program.bytes.starts_with(elf::MAGIC),
        }),
    })
}

fn module(program: &Program) -> Arc<Module> {
    Arc::new(Module::new(program.path.display().to_string(), program.bytes.clone()))
}

fn map(module: &Arc<Module>, range: Range<u64>, bias: u64) -> Note {
    Note::MapModule { pid: None, start: range.start, end: range.end, bias, module: module.clone() }
}

/// Code that is linked for a virtual address also runs where it was loaded, until the MMU is on.
fn symbol_notes(program: &Program, file: &Executable) -> Vec<Note> {
    let module = module(program);
    let moved =
        file.segments.iter().filter(|segment| segment.executable && segment.physical != segment.addresses.start);
    let loaded =
        moved.map(|segment| map(&module, segment.footprint(), segment.physical.wrapping_sub(segment.addresses.start)));
    loaded.chain(file.segments.iter().map(|segment| map(&module, segment.addresses.clone(), 0))).collect()
}

fn kernel_image(program: &Program) -> Result<Arc<[u8]>> {
    if !program.bytes.starts_with(elf::MAGIC) {
        return Ok(program.bytes.clone());
    }
    let file = Executable::parse(&program.bytes)?;
    let mut image = Vec::new();
    for segment in &file.segments {
        let offset = segment.addresses.start.wrapping_sub(file.segments[0].addresses.start);
        let in_order = (image.len() as u64..512 * MIB).contains(&offset);
        ensure!(in_order, "{} is not laid out as a vmlinux is; run the Image instead", program.path.display());
        image.resize(offset as usize, 0);
        image.extend(segment.bytes);
    }
    Ok(image.into())
}

/// A panic must end the run, where on a board it would wait for someone to notice.
fn kernel_arguments(given: Option<String>, is_kernel: bool) -> Result<Option<String>> {
    let arguments = match given {
        None if !is_kernel => return Ok(None),
        Some(given) if !is_kernel => given,
        _ => format!("panic=-1 {}", given.unwrap_or_default()),
    };
    ensure!(
        arguments.len() <= LONGEST_KERNEL_ARGUMENTS,
        "--append is longer than a kernel takes; use a script in the initrd"
    );
    Ok(Some(arguments))
}

/// With whether it has a PMU.
fn supplied_tree(
    path: &std::path::Path,
    bytes: &[u8],
    chosen: &Chosen,
    board: &Board,
    devices: &mut Devices,
) -> Result<(Vec<u8>, bool)> {
    let name = path.display();
    let tree = device_tree::amend(bytes, chosen)
        .ok_or_else(|| anyhow!("{name} is not a whole device tree blob; compile a .dts with `dtc -O dtb`"))?;
    ensure!(tree.bytes.len() <= LARGEST_TREE, "{name} is over the limit of {}", Size(LARGEST_TREE as u64));
    if let Some(range) = tree.memory.iter().find(|range| !range.is_empty() && !board.holds(range)) {
        let Range { start, end } = range;
        bail!("{name} has memory at {start:#x}-{end:#x} that board {} lacks; change memory.ram with --set", board.name);
    }
    // A driver that reads zeros finds no device, where a fault would end the boot.
    tree.devices.into_iter().for_each(|range| devices.add_blank(range));
    Ok((tree.bytes, tree.has_pmu))
}

impl RamLayout<'_> {
    fn is_free(&self, range: &Range<u64>) -> bool {
        self.board.holds(range) && !self.taken.iter().any(|taken| overlap(taken, range))
    }

    /// The caller has checked that RAM holds `range`.
    fn put(&mut self, range: Range<u64>, bytes: &[u8]) -> Range<u64> {
        self.ram.write(range.start, bytes);
        let zeros = range.start + bytes.len() as u64..range.end;
        self.ram.checker().filter(|_| !zeros.is_empty()).into_iter().for_each(|it| it.count_as_written(zeros.clone()));
        self.taken.push(range.clone());
        range
    }

    fn end_of_program(&self) -> u64 {
        let memory = self.board.main_memory();
        self.taken.iter().filter(|range| overlap(range, &memory)).map(|range| range.end).max().unwrap_or(memory.start)
    }

    fn put_program(&mut self, program: &Program, parts: &[(Range<u64>, &[u8])], entry: u64) -> Result<()> {
        let (name, memory) = (program.path.display(), self.board.main_memory());
        let parts: Vec<_> = parts.iter().filter(|(range, _)| !range.is_empty()).collect();
        let ranges: Vec<_> = parts.iter().map(|(range, _)| range.clone()).collect();
        if let Some(Range { start, end }) = ranges.iter().find(|range| !self.board.holds(range)) {
            bail!(
                "{name} has a segment at {start:#x}-{end:#x}, outside the RAM of board {} ({:#x}-{:#x}); {}",
                self.board.name,
                memory.start,
                memory.end,
                advice::for_segments(self.board, &ranges, entry)
            );
        }
        let inside = ranges.iter().any(|range| range.contains(&entry));
        ensure!(inside, "{name} has its entry point, {entry:#x}, outside its segments; define _start, or link with -e");
        for (range, bytes) in parts {
            self.put(range.clone(), bytes);
        }
        Ok(())
    }

    /// Follows the arm64 boot protocol. Returns the entry point.
    fn put_kernel(&mut self, program: &Program, image: &[u8]) -> Result<u64> {
        let [_, offset, size] = [0, 1, 2].map(|index| u64::from_le_bytes(image.as_chunks().0[index]));
        ensure!(!is_cut_short(image), "{} is truncated; build or copy it again", program.path.display());
        // The first page is the firmware's.
        let offset = if offset < PAGE_BYTES { offset + KERNEL_ALIGNMENT } else { offset };
        let start = self.board.main_memory().start.next_multiple_of(KERNEL_ALIGNMENT).saturating_add(offset);
        self.put_program(program, &[(start..start.saturating_add(size.max(image.len() as u64)), image)], start)?;
        Ok(start)
    }

    /// Well above the program, which may use memory that it does not declare.
    fn put_above(&mut self, what: &str, bytes: &[u8]) -> Result<Range<u64>> {
        let memory = self.board.main_memory();
        let lowest = memory.start + (128 * MIB).min((memory.end - memory.start) / 2);
        let after_each = self.taken.iter().map(|range| range.end).chain([lowest]);
        let mut starts: Vec<u64> = after_each.map(|start| start.next_multiple_of(KERNEL_ALIGNMENT)).collect();
        starts.sort_unstable_by_key(|start| (*start < lowest, *start));
        let range = starts.into_iter().map(|start| start..start + bytes.len() as u64).find(|range| self.is_free(range));
        let range = range.ok_or_else(|| anyhow!("{what} does not fit in RAM; give more with --set memory.ram.size"))?;
        Ok(self.put(range, bytes))
    }

    /// Near the top of RAM, but not at it, where stacks go.
    fn put_identity_map(&mut self) -> Result<u64> {
        let memory = self.board.main_memory();
        let length = identity_map::tables(self.board, 0).len() as u64;
        let high = (memory.end - (memory.end - memory.start) / 64) & !(PAGE_BYTES - 1);
        let starts = [high, self.end_of_program().next_multiple_of(PAGE_BYTES), memory.start + 0x1_0000];
        let base = starts.into_iter().find(|start| self.is_free(&(*start..start + length)));
        let base =
            base.context("the program leaves no RAM for --caches-on's tables; give more with --set memory.ram.size")?;
        Ok(self.put(base..base + length, &identity_map::tables(self.board, base)).start)
    }

    fn start_cores(&mut self, entry: &StartState) -> Vec<Option<StartState>> {
        let mut entries = vec![None; self.board.cores];
        if let Some(table) = self.board.entry.spin_table {
            let code = SPIN_LOOP.map(u32::to_le_bytes);
            let start = table.0 + 8 * (MAX_CORES as u64 + 1);
            let end = start + code.as_flattened().len() as u64;
            // A program that takes the firmware's place gets every core.
            entries.fill(Some(entry.clone()));
            if self.is_free(&(table.0..end)) {
                self.ram.write(table.0, &[0; 8 * MAX_CORES]);
                self.put(start..end, code.as_flattened());
                for (core, waiting) in (0..).zip(&mut entries) {
                    *waiting = Some(StartState { pc: start, x: [0, 0, 0, table.0 + 8 * core], ..entry.clone() });
                }
            }
        }
        entries[0] = Some(entry.clone());
        entries
    }
}

/// Only a kernel with an EFI header says how long its file is.
fn is_cut_short(image: &[u8]) -> bool {
    let word = |offset: usize| Some(u32::from_le_bytes(*image.get(offset..)?.first_chunk()?) as usize);
    let stated_length = || {
        let header = word(60)?;
        let (sections, table) = (word(header + 4)? >> 16, header + 24 + (word(header + 20)? & 0xffff));
        let last = table + 40 * sections.checked_sub(1)?;
        Some(word(last + 16)? + word(last + 20)?)
    };
    // A kernel cut from a vmlinux lacks the padding that rounds the last section up.
    image.starts_with(b"MZ") && stated_length().is_none_or(|length| image.len() + 0x1000 < length)
}
