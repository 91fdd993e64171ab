//! The table of open files.

mod host;
mod paths;
pub mod synthetic;

pub use host::{HostFile, Inodes, any_path, open_regular};
pub use paths::{Paths, Place};

use super::errno::{Answer, EBADF, EMFILE, require};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;

/// `RLIMIT_NOFILE`.
pub const MOST_DESCRIPTORS: u32 = 1024;
pub const PIPE_CAPACITY: usize = 64 << 10;

pub const O_WRONLY: u32 = 1;
pub const O_RDWR: u32 = 2;
pub const O_ACCMODE: u32 = 3;
pub const O_APPEND: u32 = 0o2000;
pub const O_NONBLOCK: u32 = 0o4000;
pub const O_CLOEXEC: u32 = 0o2000000;

pub const POLLIN: u32 = 0x1;
pub const POLLOUT: u32 = 0x4;
pub const POLLERR: u32 = 0x8;
pub const POLLHUP: u32 = 0x10;
pub const POLLNVAL: u32 = 0x20;
const POLLRDNORM: u32 = 0x40;
const POLLWRNORM: u32 = 0x100;
const POLLRDHUP: u32 = 0x2000;
const READABLE: u32 = POLLIN | POLLRDNORM;
const WRITABLE: u32 = POLLOUT | POLLWRNORM;

/// Names an open file, which several descriptors may share.
pub type FileId = u64;
pub type PipeId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Input,
    Output,
    Errors,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Device {
    Null,
    Zero,
    Full,
    Random,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub name: Vec<u8>,
    /// The `S_IFMT` bits of its mode.
    pub format: u32,
}

/// One descriptor that an epoll instance watches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interest {
    pub file: FileId,
    pub events: u32,
    pub data: u64,
    /// The file's count of changes when it was last reported, for edge triggering.
    pub reported: Option<u64>,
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
    /// One end of a pipe or, with both, of a socket pair.
    Pipe {
        from: Option<PipeId>,
        to: Option<PipeId>,
    },
    /// An eventfd, or a timerfd, which its timer adds to.
    Counter {
        count: u64,
        semaphore: bool,
        changes: u64,
    },
    Epoll(BTreeMap<u32, Interest>),
}

#[derive(Serialize, Deserialize)]
pub struct OpenFile {
    pub kind: Kind,
    pub flags: u32,
    pub offset: u64,
    descriptors: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Pipe {
    pub bytes: VecDeque<u8>,
    pub reader_left: bool,
    pub writer_left: bool,
    pub changes: u64,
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
    /// Something has happened that a blocked thread may be waiting for.
    pub changed: bool,
}

impl Files {
    pub fn with_standard_streams() -> Files {
        let mut files = Files::default();
        for (stream, flags) in [(Stream::Input, 0), (Stream::Output, O_WRONLY), (Stream::Errors, O_WRONLY)] {
            files.add(Kind::Stream(stream), flags).expect("an empty table has room");
        }
        files
    }

    /// Like Linux, ignores the top half of the register.
    pub fn id(&self, descriptor: u64) -> Answer<FileId> {
        self.descriptors.get(&(descriptor as u32)).map(|descriptor| descriptor.file).ok_or(EBADF)
    }

    pub fn get(&mut self, descriptor: u64) -> Answer<&mut OpenFile> {
        self.open.get_mut(&self.id(descriptor)?).ok_or(EBADF)
    }

    pub fn lowest_free(&self, from: u32) -> Answer<u32> {
        (from..MOST_DESCRIPTORS).find(|number| !self.descriptors.contains_key(number)).ok_or(EMFILE)
    }

    pub fn add(&mut self, kind: Kind, flags: u32) -> Answer {
        let number = self.lowest_free(0)?;
        self.next_id += 1;
        self.open.insert(self.next_id, OpenFile { kind, flags: flags & !O_CLOEXEC, offset: 0, descriptors: 0 });
        self.bind(number, self.next_id, flags & O_CLOEXEC != 0)
    }

    /// Points descriptor `number` at an open file, closing what it held.
    pub fn bind(&mut self, number: u32, file: FileId, close_on_exec: bool) -> Answer {
        require(number < MOST_DESCRIPTORS, EBADF)?;
        self.open.get_mut(&file).ok_or(EBADF)?.descriptors += 1;
        self.close(number).ok();
        self.descriptors.insert(number, Descriptor { file, close_on_exec });
        Ok(number.into())
    }

    pub fn add_pipe(&mut self) -> PipeId {
        self.next_id += 1;
        self.pipes.insert(self.next_id, Pipe::default());
        self.next_id
    }

    pub fn close(&mut self, number: u32) -> Answer<()> {
        let id = self.descriptors.remove(&number).ok_or(EBADF)?.file;
        let file = self.open.get_mut(&id).ok_or(EBADF)?;
        file.descriptors -= 1;
        self.changed = true;
        if file.descriptors == 0
            && let Some(OpenFile { kind: Kind::Pipe { from, to }, .. }) = self.open.remove(&id)
        {
            self.leave_pipes(from, to);
        }
        Ok(())
    }

    pub fn leave_pipes(&mut self, from: Option<PipeId>, to: Option<PipeId>) {
        for id in from.into_iter().chain(to) {
            let Some(pipe) = self.pipes.get_mut(&id) else { continue };
            *if from == Some(id) { &mut pipe.reader_left } else { &mut pipe.writer_left } = true;
            pipe.changes += 1;
            if pipe.reader_left && pipe.writer_left {
                self.pipes.remove(&id);
            }
        }
        self.changed = true;
    }

    /// A file's `poll` bits, and a count that grows whenever they may have changed.
    pub fn readiness(&self, file: FileId) -> (u32, u64) {
        let when = |condition: bool, bits: u32| if condition { bits } else { 0 };
        match self.open.get(&file).map(|file| &file.kind) {
            None => (0, 0),
            Some(&Kind::Pipe { from, to }) => {
                let is_socket = from.is_some() && to.is_some();
                let (incoming, outgoing) = (from.map(|id| self.pipes.get(&id)), to.map(|id| self.pipes.get(&id)));
                let ended = incoming.is_some_and(|pipe| pipe.is_none_or(|pipe| pipe.writer_left));
                let broken = outgoing.is_some_and(|pipe| pipe.is_none_or(|pipe| pipe.reader_left));
                let (incoming, outgoing) = (incoming.flatten(), outgoing.flatten());
                let bits = when(incoming.is_some_and(|pipe| !pipe.bytes.is_empty()), READABLE)
                    | when(outgoing.is_some_and(|pipe| pipe.bytes.len() + 4096 <= PIPE_CAPACITY), WRITABLE)
                    | when(is_socket && ended, READABLE | POLLRDHUP)
                    | when(ended && (broken || !is_socket), POLLHUP)
                    | when(broken && !is_socket, POLLERR);
                (bits, incoming.into_iter().chain(outgoing).map(|pipe| pipe.changes).sum())
            }
            Some(&Kind::Counter { count, changes, .. }) => {
                (when(count > 0, READABLE) | when(count < u64::MAX - 1, WRITABLE), changes)
            }
            Some(Kind::Epoll(interests)) => {
                (when(interests.values().any(|interest| self.news_for(interest).is_some()), READABLE), 0)
            }
            Some(Kind::Stream(Stream::Input)) => (READABLE, 0),
            Some(Kind::Stream(_)) => (WRITABLE, 0),
            Some(_) => (READABLE | WRITABLE, 0),
        }
    }

    /// What `epoll_wait` would report for `interest`, with its file's count of changes.
    pub fn news_for(&self, interest: &Interest) -> Option<(u32, u64)> {
        const EPOLLET: u32 = 1 << 31;
        let (ready, changes) = self.readiness(interest.file);
        let is_new = interest.events & EPOLLET == 0 || interest.reported != Some(changes);
        (ready & interest.events != 0 && is_new).then_some((ready & interest.events, changes))
    }
}
