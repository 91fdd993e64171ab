//! The guest's `/proc`, `/sys` and `/dev`, made up from the process and the board. The host's are never read.

use super::{DEVICES, DeviceFile, FileKind, FolderEntry};
use crate::emulated_kernel::clock::{ClockId, SECOND};
use crate::emulated_kernel::cost::Usage;
use crate::emulated_kernel::errno::{Answer, ENOENT};
use crate::emulated_kernel::memory::{AreaBacking, MemoryArea};
use crate::emulated_kernel::threads::PID;
use crate::emulated_kernel::{Process, UID};
use pmusim_isa::PAGE_BYTES;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub const RELEASE: &str = "6.1.0";
pub const HOSTNAME: &str = "pmusim";

pub const S_IFIFO: u32 = 0o010000;
pub const S_IFCHR: u32 = 0o020000;
pub const S_IFDIR: u32 = 0o040000;
pub const S_IFREG: u32 = 0o100000;
pub const S_IFLNK: u32 = 0o120000;
pub const S_IFSOCK: u32 = 0o140000;

pub enum SyntheticNode {
    Text(Generator),
    /// A thread's `comm`.
    ThreadName(u32),
    /// Its `stat` or its `status`.
    ThreadText(u32, fn(&Process, u32) -> Vec<u8>),
    Device(DeviceFile),
    Link(PathBuf),
    /// A name for one of the process's descriptors.
    Descriptor(u32),
    Folder(Vec<FolderEntry>),
}

impl SyntheticNode {
    pub fn format(&self) -> u32 {
        match self {
            SyntheticNode::Text(_) | SyntheticNode::ThreadName(_) | SyntheticNode::ThreadText(..) => S_IFREG,
            SyntheticNode::Device(_) => S_IFCHR,
            SyntheticNode::Link(_) | SyntheticNode::Descriptor(_) => S_IFLNK,
            SyntheticNode::Folder(_) => S_IFDIR,
        }
    }
}

type Generator = fn(&Process) -> Vec<u8>;

const TEXTS: &[(&str, Generator)] = &[
    ("/proc/cpuinfo", cpuinfo),
    ("/proc/loadavg", |process| format!("0.00 0.00 0.00 1/{} {PID}\n", process.threads.all.len()).into()),
    ("/proc/meminfo", meminfo),
    ("/proc/self/auxv", |process| process.image.auxiliary_vector.clone()),
    ("/proc/self/cmdline", |process| process.image.arguments.clone()),
    ("/proc/self/environ", |process| process.image.environment.clone()),
    ("/proc/self/maps", maps),
    ("/proc/self/statm", |process| {
        format!("{} {} 0 0 0 0 0\n", mapped_bytes(process) / PAGE_BYTES, process.memory.used_bytes() / PAGE_BYTES)
            .into()
    }),
    ("/proc/sys/kernel/hostname", |_| format!("{HOSTNAME}\n").into()),
    ("/proc/sys/kernel/osrelease", |_| format!("{RELEASE}\n").into()),
    ("/proc/sys/vm/overcommit_memory", |_| "0\n".into()),
    ("/proc/uptime", |process| format!("{}.00 0.00\n", process.read_clock(ClockId::Uptime) / SECOND).into()),
    ("/sys/devices/system/cpu/online", core_list),
    ("/sys/devices/system/cpu/possible", core_list),
    ("/sys/devices/system/cpu/present", core_list),
    ("/sys/kernel/mm/transparent_hugepage/enabled", |process| process.memory.huge_pages.as_in_sysfs().into()),
    ("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", |_| "2097152\n".into()),
];

impl Process {
    pub(in crate::emulated_kernel) fn synthetic(&self, path: &Path) -> Answer<SyntheticNode> {
        let aliases = [
            (format!("/proc/{PID}"), "/proc/self".to_owned()),
            ("/proc/thread-self".to_owned(), format!("/proc/self/task/{}", self.threads.current)),
            ("/dev/fd".to_owned(), "/proc/self/fd".to_owned()),
        ];
        let renamed =
            aliases.iter().find_map(|(alias, meant)| Some(Path::new(meant).join(path.strip_prefix(alias).ok()?)));
        let path = renamed.unwrap_or_else(|| path.to_owned());
        let listing = |numbers: &mut dyn Iterator<Item = &u32>, format| {
            SyntheticNode::Folder(
                numbers.map(|number| FolderEntry { name: number.to_string().into(), format }).collect(),
            )
        };
        // These two folders can be large, so a name in them is looked up, not listed.
        let numbered = |folder: &str| {
            let mut names = path.strip_prefix(folder).ok()?.iter();
            Some((names.next()?.to_str()?.parse::<u32>().ok()?, names.as_path()))
        };
        if path == Path::new("/proc/self/fd") {
            Ok(listing(&mut self.files.descriptors.keys(), S_IFLNK))
        } else if path == Path::new("/proc/self/task") {
            Ok(listing(&mut self.threads.all.keys(), S_IFDIR))
        } else if let Some((number, rest)) = numbered("/proc/self/fd") {
            let exists = self.files.descriptors.contains_key(&number) && rest.as_os_str().is_empty();
            exists.then_some(SyntheticNode::Descriptor(number)).ok_or(ENOENT)
        } else if let Some((id, rest)) = numbered("/proc/self/task").filter(|(id, _)| self.threads.all.contains_key(id))
        {
            find(thread_leaves(id).map(|(name, node)| (name.to_owned(), node)).into(), rest)
        } else {
            find(self.synthetic_leaves(), &path)
        }
    }

    fn synthetic_leaves(&self) -> Vec<(String, SyntheticNode)> {
        let fixed = [
            ("/dev/fd", SyntheticNode::Folder(Vec::new())),
            ("/proc/self/fd", SyntheticNode::Folder(Vec::new())),
            ("/proc/self/task", SyntheticNode::Folder(Vec::new())),
            ("/dev/stdin", SyntheticNode::Descriptor(0)),
            ("/dev/stdout", SyntheticNode::Descriptor(1)),
            ("/dev/stderr", SyntheticNode::Descriptor(2)),
            ("/proc/self/cwd", SyntheticNode::Link(self.paths.working_folder.clone())),
            ("/proc/self/exe", SyntheticNode::Link(self.image.executable.clone())),
        ];
        let texts = TEXTS.iter().map(|&(name, generate)| (name, SyntheticNode::Text(generate)));
        let devices = DEVICES.map(|(name, device, _)| (name, SyntheticNode::Device(device)));
        let mut leaves: Vec<_> =
            texts.chain(fixed).chain(devices).map(|(name, node)| (name.to_owned(), node)).collect();
        leaves.extend(
            thread_leaves(PID)
                .into_iter()
                .filter(|(name, _)| *name != "stat")
                .map(|(name, node)| (format!("/proc/self/{name}"), node)),
        );
        leaves.push((
            "/proc/self/stat".to_owned(),
            SyntheticNode::Text(|process| stat_with(process, PID, process.peek_usage(None, process.threads.cpu_time))),
        ));
        for core in 0..self.threads.core_count() {
            leaves.push((format!("/sys/devices/system/cpu/cpu{core}/online"), SyntheticNode::Text(|_| "1\n".into())));
        }
        leaves
    }

    /// The file that a descriptor's link under `/proc` leads to, if it has a name.
    pub(in crate::emulated_kernel) fn descriptor_path(&mut self, number: u32) -> Answer<Option<PathBuf>> {
        Ok(match &self.files.by_id(self.files.any_id(number.into())?)?.kind {
            FileKind::Host(file) => self.inodes.name(file.inode).map(Path::to_owned),
            FileKind::Folder { path, .. } | FileKind::Name(path) => Some(path.clone()),
            FileKind::Device(device) => Some(device.path().to_owned()),
            _ => None,
        })
    }
}

/// The leaf at `path`, or the folder that leads to some.
fn find(leaves: Vec<(String, SyntheticNode)>, path: &Path) -> Answer<SyntheticNode> {
    let mut entries: Vec<FolderEntry> = Vec::new();
    for (name, node) in leaves {
        let Ok(rest) = Path::new(&name).strip_prefix(path) else { continue };
        let Some(first) = rest.iter().next() else { return Ok(node) };
        let format = if rest == first { node.format() } else { S_IFDIR };
        entries.push(FolderEntry { name: first.as_bytes().to_owned(), format });
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    entries.dedup_by(|a, b| a.name == b.name);
    if entries.is_empty() { Err(ENOENT) } else { Ok(SyntheticNode::Folder(entries)) }
}

fn thread_leaves(id: u32) -> [(&'static str, SyntheticNode); 3] {
    [
        ("comm", SyntheticNode::ThreadName(id)),
        ("stat", SyntheticNode::ThreadText(id, stat)),
        ("status", SyntheticNode::ThreadText(id, status)),
    ]
}

fn name(process: &Process, id: u32) -> String {
    process.threads.all.get(&id).map(|thread| String::from_utf8_lossy(&thread.name).into_owned()).unwrap_or_default()
}

fn state(process: &Process, id: u32) -> (char, &'static str) {
    match process.threads.all.get(&id).map(|thread| thread.wait) {
        None => ('Z', "zombie"),
        Some(Some(_)) => ('S', "sleeping"),
        Some(None) => ('R', "running"),
    }
}

fn mapped_bytes(process: &Process) -> u64 {
    process.memory.areas.iter().map(|area| area.end - area.start).sum()
}

fn core_list(process: &Process) -> Vec<u8> {
    match process.threads.core_count() {
        1 => "0\n".into(),
        count => format!("0-{}\n", count - 1).into(),
    }
}

fn cpuinfo(process: &Process) -> Vec<u8> {
    let (features, midr) = (process.features.names(), process.features.midr);
    let describe = |core| {
        format!(
            "processor\t: {core}\nBogoMIPS\t: 125.00\nFeatures\t: {features}\nCPU implementer\t: {:#x}\n\
             CPU architecture: 8\nCPU variant\t: {:#x}\nCPU part\t: {:#x}\nCPU revision\t: {}\n\n",
            midr >> 24,
            midr >> 20 & 0xf,
            midr >> 4 & 0xfff,
            midr & 0xf
        )
    };
    (0..process.threads.core_count()).map(describe).collect::<String>().into()
}

fn meminfo(process: &Process) -> Vec<u8> {
    let total = process.memory.total_bytes() >> 10;
    let free = total - (process.memory.used_bytes() >> 10);
    let rows = [("MemTotal:", total), ("MemFree:", free), ("MemAvailable:", free), ("Buffers:", 0), ("Cached:", 0)];
    let rows = rows.into_iter().chain([("SwapTotal:", 0), ("SwapFree:", 0), ("Hugepagesize:", 2048)]);
    rows.map(|(name, size)| format!("{name:16}{size:8} kB\n")).collect::<String>().into()
}

fn maps(process: &Process) -> Vec<u8> {
    let describe = |area: &MemoryArea| {
        let flags = [area.protection.read, area.protection.write, area.protection.execute];
        let rights: String =
            flags.iter().zip("rwx".chars()).map(|(&on, letter)| if on { letter } else { '-' }).collect();
        let sharing = if area.shared { 's' } else { 'p' };
        let (offset, device, inode) = match &area.backing {
            AreaBacking::File { file, offset } => (*offset, 1, file.inode),
            AreaBacking::Anonymous(_) => (0, 0, 0),
        };
        let fields =
            format!("{:08x}-{:08x} {rights}{sharing} {offset:08x} 00:{device:02} {inode} ", area.start, area.end);
        match area.name() {
            name if name.is_empty() => fields + "\n",
            name => format!("{fields:73}{name}\n"),
        }
    };
    process.memory.areas.iter().map(describe).collect::<String>().into()
}

fn stat(process: &Process, id: u32) -> Vec<u8> {
    let cpu_time = process.threads.all.get(&id).map_or(0, |thread| thread.cpu_time);
    stat_with(process, id, process.peek_usage(Some(id), cpu_time))
}

fn stat_with(process: &Process, id: u32, usage: Usage) -> Vec<u8> {
    let thread = process.threads.all.get(&id);
    let (scheduling, core) = thread.map(|thread| (thread.scheduling, thread.last_core)).unwrap_or_default();
    format!(
        "{id} ({}) {} 1 {PID} 1 0 -1 0 {} 0 0 0 {} {} 0 0 {} {} {} 0 6000 {} {}{} {core} 0 {}{}\n",
        name(process, id),
        state(process, id).0,
        usage.faults,
        usage.user_time / (SECOND / 100),
        usage.system_time / (SECOND / 100),
        20 + scheduling.niceness,
        scheduling.niceness,
        process.threads.all.len(),
        mapped_bytes(process),
        process.memory.used_bytes() / PAGE_BYTES,
        " 0".repeat(14),
        scheduling.policy,
        " 0".repeat(11)
    )
    .into()
}

fn status(process: &Process, id: u32) -> Vec<u8> {
    let (letter, word) = state(process, id);
    let ids = format!("\t{UID}").repeat(4);
    format!(
        "Name:\t{}\nState:\t{letter} ({word})\nTgid:\t{PID}\nPid:\t{id}\nPPid:\t1\nTracerPid:\t0\nUid:{ids}\nGid:{ids}\n\
         VmSize:\t{:8} kB\nVmLck:\t{:8} kB\nVmHWM:\t{:8} kB\nVmRSS:\t{:8} kB\nThreads:\t{}\n",
        name(process, id),
        mapped_bytes(process) >> 10,
        process.memory.areas.totals().locked >> 10,
        process.memory.peak_bytes >> 10,
        process.memory.used_bytes() >> 10,
        process.threads.all.len()
    )
    .into()
}
