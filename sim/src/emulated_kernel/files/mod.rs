//! The table of open files.

mod devices;
mod host;
pub mod locks;
mod paths;
mod pipes;
mod readiness;
pub mod synthetic;

pub use devices::{DEVICES, Device};
pub use host::{HostFile, Inodes, any_path, open_regular};
pub use paths::{Paths, Place};
pub use pipes::{PIPE_CAPACITY, Pipe, SOCKET_BUFFER, SocketOptions};
pub use readiness::{Channel, Interest, LOCKS, POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT};

use super::Process;
use super::errno::{Answer, EBADF, EMFILE, require};
use super::limits::RLIMIT_NOFILE;
use super::timers::TimerId;
use locks::{Locks, Owner};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// `RLIMIT_NOFILE`.
pub const MOST_DESCRIPTORS: u32 = 1024;

pub const O_WRONLY: u32 = 1;
pub const O_RDWR: u32 = 2;
pub const O_ACCMODE: u32 = 3;
pub const O_APPEND: u32 = 0o2000;
pub const O_NONBLOCK: u32 = 0o4000;
/// Set by `O_SYNC` too.
pub const O_DSYNC: u32 = 0o10000;
pub const O_DIRECT: u32 = 0o200000;
pub const O_NOATIME: u32 = 0o1000000;
pub const O_CLOEXEC: u32 = 0o2000000;
pub const O_PATH: u32 = 0o10000000;

/// Names an open file, which several descriptors may share.
pub type FileId = u64;
pub type PipeId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Input,
    Output,
    Errors,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub name: Vec<u8>,
    /// The `S_IFMT` bits of its mode.
    pub format: u32,
}

#[derive(Serialize, Deserialize)]
pub enum Kind {
    Stream(Stream),
    Device(Device),
    Host(HostFile),
    /// `entries` is the listing as it stood when reading began.
    Folder {
        #[serde(with = "any_path")]
        path: PathBuf,
        entries: Vec<Entry>,
    },
    /// A synthetic file, as it stood when opened.
    Text(Vec<u8>),
    /// A thread's `comm` under `/proc`.
    ThreadName(u32),
    /// Anything but a folder, opened with `O_PATH`.
    Name(#[serde(with = "any_path")] PathBuf),
    /// One end of a pipe or, with both, of a socket pair.
    Pipe {
        from: Option<PipeId>,
        to: Option<PipeId>,
    },
    /// An eventfd, or a timerfd, which its timer adds to.
    Counter {
        count: u64,
        semaphore: bool,
        /// `reads` are among them.
        changes: u64,
        #[serde(default)]
        reads: u64,
        #[serde(default)]
        is_timer: bool,
    },
    Epoll(BTreeMap<u32, Interest>),
}

#[derive(Serialize, Deserialize)]
pub struct OpenFile {
    pub kind: Kind,
    pub flags: u32,
    pub offset: u64,
    /// Descriptors, and calls that wait.
    #[serde(alias = "descriptors")]
    users: u32,
    #[serde(default)]
    pub socket: SocketOptions,
    /// Set once a lock has been taken through it.
    #[serde(default)]
    pub locked_inode: Option<u64>,
}

impl OpenFile {
    pub fn is_readable(&self) -> bool {
        matches!(self.flags & O_ACCMODE, 0 | O_RDWR)
    }

    pub fn is_writable(&self) -> bool {
        matches!(self.flags & O_ACCMODE, O_WRONLY | O_RDWR)
    }

    pub fn host(&self) -> Option<&HostFile> {
        if let Kind::Host(host) = &self.kind { Some(host) } else { None }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Descriptor {
    pub file: FileId,
    pub close_on_exec: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Files {
    pub descriptors: BTreeMap<u32, Descriptor>,
    pub open: BTreeMap<FileId, OpenFile>,
    pub pipes: BTreeMap<PipeId, Pipe>,
    next_id: u64,
    #[serde(default)]
    pub locks: Locks,
    /// The soft `RLIMIT_NOFILE`.
    #[serde(skip)]
    pub limit: u32,
    /// What a thread may be waiting for has happened to these.
    #[serde(skip)]
    changed: BTreeSet<Channel>,
    /// The epoll instances that have been interested in each.
    #[serde(skip)]
    watchers: BTreeMap<Channel, BTreeSet<FileId>>,
    /// Timerfds whose timers are yet to be removed.
    #[serde(skip)]
    pub closed_timers: Vec<FileId>,
}

impl Files {
    pub fn with_standard_streams() -> Files {
        let mut files = Files { limit: MOST_DESCRIPTORS, ..Files::default() };
        for (stream, flags) in [(Stream::Input, 0), (Stream::Output, O_WRONLY), (Stream::Errors, O_WRONLY)] {
            files.add(Kind::Stream(stream), flags).expect("an empty table has room");
        }
        files
    }

    /// Like Linux, ignores the top half of the register. The file may have been opened with `O_PATH`.
    pub fn any_id(&self, descriptor: u64) -> Answer<FileId> {
        self.descriptors.get(&(descriptor as u32)).map(|descriptor| descriptor.file).ok_or(EBADF)
    }

    /// A file that can be worked on, which one opened with `O_PATH` cannot.
    pub fn id(&self, descriptor: u64) -> Answer<FileId> {
        let id = self.any_id(descriptor)?;
        require(self.open.get(&id).is_some_and(|file| file.flags & O_PATH == 0), EBADF).and(Ok(id))
    }

    pub fn by_id(&mut self, id: FileId) -> Answer<&mut OpenFile> {
        self.open.get_mut(&id).ok_or(EBADF)
    }

    pub fn get(&mut self, descriptor: u64) -> Answer<&mut OpenFile> {
        self.by_id(self.id(descriptor)?)
    }

    pub fn lowest_free(&self, from: u32) -> Answer<u32> {
        let mut taken = self.descriptors.range(from..).map(|(&number, _)| number);
        (from..self.limit).find(|&number| taken.next() != Some(number)).ok_or(EMFILE)
    }

    pub fn add(&mut self, kind: Kind, flags: u32) -> Answer {
        let number = self.lowest_free(0)?;
        self.next_id += 1;
        let (offset, users, socket, locked_inode) = Default::default();
        self.open
            .insert(self.next_id, OpenFile { kind, flags: flags & !O_CLOEXEC, offset, users, socket, locked_inode });
        self.bind(number, self.next_id, flags & O_CLOEXEC != 0)
    }

    /// Points descriptor `number` at an open file, closing what it held.
    pub fn bind(&mut self, number: u32, file: FileId, close_on_exec: bool) -> Answer {
        require(number < self.limit, EBADF)?;
        self.hold(file)?;
        self.close(number).ok();
        self.descriptors.insert(number, Descriptor { file, close_on_exec });
        Ok(number.into())
    }

    pub fn add_pipe(&mut self, capacity: usize) -> PipeId {
        self.next_id += 1;
        self.pipes.insert(self.next_id, Pipe { capacity, ..Pipe::default() });
        self.next_id
    }

    /// For a change that concerns both ends.
    pub fn change_pipe(&mut self, id: PipeId, change: impl FnOnce(&mut Pipe)) {
        let Some(pipe) = self.pipes.get_mut(&id) else { return };
        change(pipe);
        pipe.changes += 1;
        if pipe.reader_left && pipe.writer_left {
            self.pipes.remove(&id);
            self.watchers.remove(&id);
        }
        self.note_change(id);
    }

    pub fn close(&mut self, number: u32) -> Answer<()> {
        let id = self.descriptors.remove(&number).ok_or(EBADF)?.file;
        let file = self.open.get(&id).ok_or(EBADF)?;
        // Closing any descriptor of a file releases the process's locks on it.
        if let Some(inode) = file.locked_inode.or(file.host().map(|host| host.inode))
            && self.locks.release(inode, Owner::Process, file.host())
        {
            self.note_change(LOCKS);
        }
        self.release(id);
        Ok(())
    }

    pub fn hold(&mut self, id: FileId) -> Answer<()> {
        self.by_id(id).map(|file| file.users += 1)
    }

    pub fn release(&mut self, id: FileId) {
        let Ok(file) = self.by_id(id) else { return };
        file.users -= 1;
        let Some(file) = (file.users == 0).then(|| self.open.remove(&id)).flatten() else { return };
        self.watchers.remove(&id);
        if let Some(inode) = file.locked_inode {
            self.locks.release(inode, Owner::OpenFile(id), file.host());
            self.locks.release(inode, Owner::Flock(id), file.host());
            self.note_change(LOCKS);
        }
        match file.kind {
            Kind::Pipe { from, to } => self.leave_pipes(from, to),
            Kind::Counter { is_timer: true, .. } => self.closed_timers.push(id),
            Kind::Epoll(_) => self.watchers.values_mut().for_each(|epolls| _ = epolls.remove(&id)),
            _ => {}
        }
    }

    fn leave_pipes(&mut self, from: Option<PipeId>, to: Option<PipeId>) {
        let mut leaves_data = false;
        if let Some(from) = from {
            self.change_pipe(from, |pipe| {
                leaves_data = to.is_some() && !std::mem::take(&mut pipe.bytes).is_empty();
                pipe.reader_left = true;
            });
        }
        if let Some(to) = to {
            self.change_pipe(to, |pipe| (pipe.writer_left, pipe.is_reset) = (true, leaves_data));
        }
    }
}

impl Process {
    /// Indexes files that were read from a checkpoint.
    pub(super) fn index_files(&mut self) {
        self.files.limit = self.limit(RLIMIT_NOFILE) as u32;
        let mut watched = Vec::new();
        for (&id, file) in &mut self.files.open {
            match &mut file.kind {
                Kind::Epoll(interests) => watched.extend(interests.values().map(|interest| (id, interest.file))),
                Kind::Counter { is_timer, .. } => *is_timer = self.timers.get(TimerId::File(id)).is_some(),
                _ => {}
            }
        }
        watched.into_iter().for_each(|(epoll, file)| self.files.watch(epoll, file));
        self.lock_again();
    }
}
