//! The guest's `/proc`, `/sys` and `/dev`, made up from the process and the board. The host's are never read.

use super::{Device, Entry, Kind};
use crate::linux::clock::{SECOND, Source};
use crate::linux::errno::{Answer, ENOENT};
use crate::linux::memory::{Area, Backing, PAGE};
use crate::linux::threads::PID;
use crate::linux::{Process, UID};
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

pub enum Node {
    Text(fn(&Process) -> Vec<u8>),
    Device(Device),
    Link(PathBuf),
    /// A name for one of the process's descriptors.
    Descriptor(u32),
    Folder(Vec<Entry>),
}

impl Node {
    pub fn format(&self) -> u32 {
        match self {
            Node::Text(_) => S_IFREG,
            Node::Device(_) => S_IFCHR,
            Node::Link(_) | Node::Descriptor(_) => S_IFLNK,
            Node::Folder(_) => S_IFDIR,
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
    ("/proc/self/comm", |process| format!("{}\n", name(process)).into()),
    ("/proc/self/environ", |process| process.image.environment.clone()),
    ("/proc/self/maps", maps),
    ("/proc/self/stat", stat),
    ("/proc/self/statm", |process| {
        format!("{} {} 0 0 0 0 0\n", mapped_bytes(process) / PAGE, process.memory.used_bytes() / PAGE).into()
    }),
    ("/proc/self/status", status),
    ("/proc/sys/kernel/hostname", |_| format!("{HOSTNAME}\n").into()),
    ("/proc/sys/kernel/osrelease", |_| format!("{RELEASE}\n").into()),
    ("/proc/sys/vm/overcommit_memory", |_| "0\n".into()),
    ("/proc/uptime", |process| format!("{}.00 0.00\n", process.read_clock(Source::Uptime) / SECOND).into()),
    ("/sys/devices/system/cpu/online", core_list),
    ("/sys/devices/system/cpu/possible", core_list),
    ("/sys/devices/system/cpu/present", core_list),
    ("/sys/kernel/mm/transparent_hugepage/enabled", |process| process.memory.huge_pages.as_in_sysfs().into()),
    ("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", |_| "2097152\n".into()),
];

impl Process {
    pub(in crate::linux) fn synthetic(&self, path: &Path) -> Answer<Node> {
        let path = match path.strip_prefix(format!("/proc/{PID}")).or_else(|_| path.strip_prefix("/proc/thread-self")) {
            Ok(rest) => Path::new("/proc/self").join(rest),
            Err(_) => path.to_owned(),
        };
        let mut entries: Vec<Entry> = Vec::new();
        for (name, node) in self.synthetic_leaves() {
            let Ok(rest) = Path::new(&name).strip_prefix(&path) else { continue };
            let Some(first) = rest.iter().next() else { return Ok(node) };
            let format = if rest == first { node.format() } else { S_IFDIR };
            entries.push(Entry { name: first.as_bytes().to_owned(), format });
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        entries.dedup_by(|a, b| a.name == b.name);
        if entries.is_empty() { Err(ENOENT) } else { Ok(Node::Folder(entries)) }
    }

    fn synthetic_leaves(&self) -> Vec<(String, Node)> {
        let fixed = [
            ("/dev/full", Node::Device(Device::Full)),
            ("/dev/null", Node::Device(Device::Null)),
            ("/dev/random", Node::Device(Device::Random)),
            ("/dev/urandom", Node::Device(Device::Random)),
            ("/dev/zero", Node::Device(Device::Zero)),
            ("/dev/stdin", Node::Descriptor(0)),
            ("/dev/stdout", Node::Descriptor(1)),
            ("/dev/stderr", Node::Descriptor(2)),
            ("/proc/self/cwd", Node::Link(self.paths.working_folder.clone())),
            ("/proc/self/exe", Node::Link(self.image.executable.clone())),
        ];
        let texts = TEXTS.iter().map(|&(name, generate)| (name, Node::Text(generate)));
        let mut leaves: Vec<_> = texts.chain(fixed).map(|(name, node)| (name.to_owned(), node)).collect();
        for &number in self.files.descriptors.keys() {
            leaves.extend(["/dev", "/proc/self"].map(|top| (format!("{top}/fd/{number}"), Node::Descriptor(number))));
        }
        for id in self.threads.all.keys() {
            leaves.push((format!("/proc/self/task/{id}"), Node::Folder(Vec::new())));
        }
        for core in 0..self.threads.core_count() {
            leaves.push((format!("/sys/devices/system/cpu/cpu{core}/online"), Node::Text(|_| "1\n".into())));
        }
        leaves
    }

    /// The file that a descriptor's link under `/proc` leads to, if it has a name.
    pub(in crate::linux) fn descriptor_path(&mut self, number: u32) -> Answer<Option<PathBuf>> {
        Ok(match &self.files.get(number.into())?.kind {
            Kind::Host(file) => self.inodes.name(file.inode).map(Path::to_owned),
            Kind::Folder { path, .. } => Some(path.clone()),
            _ => None,
        })
    }
}

fn name(process: &Process) -> String {
    process.threads.all.get(&PID).map(|thread| String::from_utf8_lossy(&thread.name).into_owned()).unwrap_or_default()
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
    let describe = |area: &Area| {
        let flags = [area.protection.read, area.protection.write, area.protection.execute];
        let rights: String =
            flags.iter().zip("rwx".chars()).map(|(&on, letter)| if on { letter } else { '-' }).collect();
        let sharing = if area.shared { 's' } else { 'p' };
        let (offset, device, inode) = match &area.backing {
            Backing::File { file, offset } => (*offset, 1, file.inode),
            Backing::Anonymous(_) => (0, 0, 0),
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

fn stat(process: &Process) -> Vec<u8> {
    format!(
        "{PID} ({}) R 1 {PID} {PID} 0 -1 0 0 0 0 0 {} 0 0 0 20 0 {} 0 6000 {} {}{}\n",
        name(process),
        process.threads.cpu_time / (SECOND / 100),
        process.threads.all.len(),
        mapped_bytes(process),
        process.memory.used_bytes() / PAGE,
        " 0".repeat(28)
    )
    .into()
}

fn status(process: &Process) -> Vec<u8> {
    let ids = format!("\t{UID}").repeat(4);
    format!(
        "Name:\t{}\nState:\tR (running)\nTgid:\t{PID}\nPid:\t{PID}\nPPid:\t1\nTracerPid:\t0\nUid:{ids}\nGid:{ids}\n\
         VmSize:\t{:8} kB\nVmHWM:\t{:8} kB\nVmRSS:\t{:8} kB\nThreads:\t{}\n",
        name(process),
        mapped_bytes(process) >> 10,
        process.memory.peak_bytes >> 10,
        process.memory.used_bytes() >> 10,
        process.threads.all.len()
    )
    .into()
}
