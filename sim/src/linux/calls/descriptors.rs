//! Making, copying and adjusting descriptors.

use crate::linux::Process;
use crate::linux::errno::{Answer, EAFNOSUPPORT, EINVAL, ENOTSOCK, ENOTTY, EOPNOTSUPP, ESPIPE, require};
use crate::linux::files::{
    HostFile, Kind, MOST_DESCRIPTORS, O_APPEND, O_CLOEXEC, O_NONBLOCK, O_RDWR, O_WRONLY, PIPE_CAPACITY, PipeId,
};
use std::sync::Arc;

pub const AF_UNIX: u32 = 1;
/// The flags that calls which make a descriptor share.
pub const CREATION_FLAGS: u32 = O_CLOEXEC | O_NONBLOCK;

const F_DUPFD: u32 = 0;
const F_GETFD: u32 = 1;
const F_SETFD: u32 = 2;
const F_GETFL: u32 = 3;
const F_SETFL: u32 = 4;
const F_GETLK: u32 = 5;
const F_SETLK: u32 = 6;
const F_SETLKW: u32 = 7;
const F_OFD_GETLK: u32 = 36;
const F_OFD_SETLK: u32 = 37;
const F_OFD_SETLKW: u32 = 38;
const F_DUPFD_CLOEXEC: u32 = 1030;
const F_SETPIPE_SZ: u32 = 1031;
const F_GETPIPE_SZ: u32 = 1032;
const F_UNLCK: u16 = 2;

const FIONREAD: u32 = 0x541b;
const FIONBIO: u32 = 0x5421;
const FIONCLEX: u32 = 0x5450;
const FIOCLEX: u32 = 0x5451;

impl Process {
    pub(super) fn dup(&mut self, old: u64) -> Answer {
        self.files.bind(self.files.lowest_free(0)?, self.files.id(old)?, false)
    }

    pub(super) fn dup3(&mut self, old: u64, new: u32, flags: u32) -> Answer {
        require(old as u32 != new && flags & !O_CLOEXEC == 0, EINVAL)?;
        self.files.bind(new, self.files.id(old)?, flags != 0)
    }

    pub(super) fn close_range(&mut self, first: u32, last: u32, flags: u32) -> Answer {
        const CLOSE_RANGE_CLOEXEC: u32 = 4;
        require(first <= last, EINVAL)?;
        for number in first..=last.min(MOST_DESCRIPTORS) {
            if flags & CLOSE_RANGE_CLOEXEC == 0 {
                self.files.close(number).ok();
            } else {
                self.fcntl(number.into(), F_SETFD, 1).ok();
            }
        }
        Ok(0)
    }

    pub(super) fn fcntl(&mut self, descriptor: u64, command: u32, argument: u64) -> Answer {
        let id = self.files.id(descriptor)?;
        let number = descriptor as u32;
        match command {
            F_DUPFD | F_DUPFD_CLOEXEC => {
                require((argument as u32) < MOST_DESCRIPTORS, EINVAL)?;
                self.files.bind(self.files.lowest_free(argument as u32)?, id, command == F_DUPFD_CLOEXEC)
            }
            F_GETFD => Ok(self.files.descriptors[&number].close_on_exec.into()),
            F_SETFD => {
                self.files.descriptors.entry(number).and_modify(|entry| entry.close_on_exec = argument & 1 != 0);
                Ok(0)
            }
            F_GETFL => Ok(self.files.get(descriptor)?.flags.into()),
            F_SETFL => {
                const CHANGEABLE: u32 = O_APPEND | O_NONBLOCK;
                let file = self.files.get(descriptor)?;
                file.flags = file.flags & !CHANGEABLE | argument as u32 & CHANGEABLE;
                Ok(0)
            }
            // The process is alone in its world, so every lock is free.
            F_GETLK | F_OFD_GETLK => self.memory.write(argument, &F_UNLCK.to_le_bytes()).and(Ok(0)),
            F_SETLK | F_SETLKW | F_OFD_SETLK | F_OFD_SETLKW => Ok(0),
            F_SETPIPE_SZ | F_GETPIPE_SZ => Ok(PIPE_CAPACITY as u64),
            _ => Err(EINVAL),
        }
    }

    /// Nothing is a terminal, or a program would buffer differently and give other counts when run from one.
    pub(super) fn ioctl(&mut self, descriptor: u64, request: u32, argument: u64) -> Answer {
        let file = self.files.get(descriptor)?;
        match (request, &file.kind) {
            (FIOCLEX | FIONCLEX, _) => self.fcntl(descriptor, F_SETFD, (request == FIOCLEX).into()),
            (FIONBIO, _) => {
                let flag = if self.memory.read_u32(argument)? == 0 { 0 } else { O_NONBLOCK };
                file.flags = file.flags & !O_NONBLOCK | flag;
                Ok(0)
            }
            (FIONREAD, Kind::Host(host)) => {
                self.memory.write_u32(argument, host.length()?.saturating_sub(file.offset) as u32).and(Ok(0))
            }
            (FIONREAD, &Kind::Pipe { from, to }) => {
                let pipe = from.or(to).and_then(|id| self.files.pipes.get(&id));
                self.memory.write_u32(argument, pipe.map_or(0, |pipe| pipe.bytes.len() as u32)).and(Ok(0))
            }
            _ => Err(ENOTTY),
        }
    }

    pub(super) fn lseek(&mut self, descriptor: u64, distance: i64, whence: u32) -> Answer {
        let file = self.files.get(descriptor)?;
        let length = match &file.kind {
            Kind::Host(host) => host.length()?,
            Kind::Text(text) => text.len() as u64,
            Kind::Folder { entries, .. } => entries.len() as u64,
            Kind::Stream(_) | Kind::Pipe { .. } => return Err(ESPIPE),
            _ => return Ok(0),
        };
        let origin = *[0, file.offset, length].get(whence as usize).ok_or(EINVAL)?;
        file.offset = origin.checked_add_signed(distance).filter(|&offset| offset as i64 >= 0).ok_or(EINVAL)?;
        Ok(file.offset)
    }

    pub(super) fn pipe2(&mut self, result: u64, flags: u32) -> Answer {
        require(flags & !CREATION_FLAGS == 0, EINVAL)?;
        self.reserve_pair(result)?;
        let pipe = Some(self.files.add_pipe());
        self.files.add(Kind::Pipe { from: pipe, to: None }, flags)?;
        self.files.add(Kind::Pipe { from: None, to: pipe }, flags | O_WRONLY).and(Ok(0))
    }

    pub(super) fn socketpair(&mut self, family: u32, kind: u32, result: u64) -> Answer {
        const SOCK_STREAM: u32 = 1;
        require(family == AF_UNIX, EAFNOSUPPORT)?;
        require(kind & !CREATION_FLAGS == SOCK_STREAM, EOPNOTSUPP)?;
        self.reserve_pair(result)?;
        let (there, back) = (Some(self.files.add_pipe()), Some(self.files.add_pipe()));
        let flags = kind & CREATION_FLAGS | O_RDWR;
        self.files.add(Kind::Pipe { from: back, to: there }, flags)?;
        self.files.add(Kind::Pipe { from: there, to: back }, flags).and(Ok(0))
    }

    /// Tells the guest the next two descriptors.
    fn reserve_pair(&mut self, result: u64) -> Answer<()> {
        let first = self.files.lowest_free(0)?;
        let second = self.files.lowest_free(first + 1)?;
        self.memory.write_words(result, &[u64::from(second) << 32 | u64::from(first)])
    }

    /// The pipes that a socket reads and writes.
    pub(super) fn socket_pipes(&mut self, descriptor: u64) -> Answer<(PipeId, PipeId)> {
        match self.files.get(descriptor)?.kind {
            Kind::Pipe { from: Some(from), to: Some(to) } => Ok((from, to)),
            _ => Err(ENOTSOCK),
        }
    }

    pub(super) fn getsockname(&mut self, descriptor: u64, address: u64, length: u64) -> Answer {
        self.socket_pipes(descriptor)?;
        let room = self.memory.read_u32(length)?;
        self.memory.write(address, &AF_UNIX.to_le_bytes()[..room.min(2) as usize])?;
        self.memory.write_u32(length, 2).and(Ok(0))
    }

    pub(super) fn shutdown(&mut self, descriptor: u64, how: u32) -> Answer {
        const SHUT_RD: u32 = 0;
        const SHUT_WR: u32 = 1;
        let (from, to) = self.socket_pipes(descriptor)?;
        self.files.leave_pipes((how != SHUT_WR).then_some(from), (how != SHUT_RD).then_some(to));
        Ok(0)
    }

    pub(super) fn eventfd2(&mut self, initial: u64, flags: u32) -> Answer {
        const EFD_SEMAPHORE: u32 = 1;
        require(flags & !(CREATION_FLAGS | EFD_SEMAPHORE) == 0, EINVAL)?;
        let counter =
            Kind::Counter { count: (initial as u32).into(), semaphore: flags & EFD_SEMAPHORE != 0, changes: 0 };
        self.files.add(counter, flags & CREATION_FLAGS | O_RDWR)
    }

    pub(super) fn memfd_create(&mut self, flags: u32) -> Answer {
        const MFD_CLOEXEC: u32 = 1;
        let file = self.nameless_file("/memfd")?;
        self.files.add(Kind::Host(file), O_RDWR | if flags & MFD_CLOEXEC == 0 { 0 } else { O_CLOEXEC })
    }

    pub(super) fn nameless_file(&mut self, label: &str) -> Answer<HostFile> {
        let (handle, inode) = (Some(Arc::new(tempfile::tempfile()?)), self.inodes.fresh());
        self.inodes.attributes_mut(inode).mode = Some(0o600);
        Ok(HostFile { inode, path: label.into(), readable: true, writable: true, handle })
    }
}
