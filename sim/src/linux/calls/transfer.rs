//! Reading and writing. Data moves a bounded piece at a time, whatever length the guest asks for.

use crate::linux::clock::Source;
use crate::linux::errno::{
    Answer, BLOCKED, EAGAIN, EBADF, ECANCELED, EFAULT, EFBIG, EINVAL, EISDIR, ENOSPC, EPIPE, ESPIPE, Errno, RESTART,
    require,
};
use crate::linux::files::{Device, Kind, O_ACCMODE, O_APPEND, O_NONBLOCK, O_WRONLY, PIPE_CAPACITY, Stream};
use crate::linux::memory::{ADDRESS_LIMIT, untagged};
use crate::linux::signals::{SI_USER, SIGINT, SIGPIPE, Signal};
use crate::linux::threads::Awaited;
use crate::linux::{Process, Streams};
use std::io::{self, Read};

const PIECE: u64 = 256 << 10;
/// Linux's limits: for one call, for its number of buffers, and for a write that a pipe must keep whole.
const MAX_RW_COUNT: u64 = 0x7fff_f000;
const IOV_MAX: u64 = 1024;
const PIPE_BUF: usize = 4096;
const MSG_DONTWAIT: u32 = 0x40;
const MSG_NOSIGNAL: u32 = 0x4000;

/// An address, with a length or a number of `iovec`s.
#[derive(Clone, Copy)]
pub enum Buffers {
    One(u64, u64),
    Vector(u64, u64),
}

/// The addresses and lengths of the guest's buffers.
struct Scatter(Vec<(u64, u64)>);

impl Scatter {
    fn length(&self) -> u64 {
        self.0.iter().map(|&(_, length)| length).sum::<u64>().min(MAX_RW_COUNT)
    }

    /// The address of each part of `length` bytes from `skip` on, and its place among those bytes.
    fn parts(&self, mut skip: u64, length: usize) -> impl Iterator<Item = (u64, std::ops::Range<usize>)> {
        let mut done = 0;
        self.0.iter().map(move |&(address, size)| {
            let skipped = skip.min(size);
            let start = done;
            done += ((size - skipped) as usize).min(length - done);
            skip -= skipped;
            (address + skipped, start..done)
        })
    }
}

/// A failure after some progress shows as a short count.
fn partial(done: u64, error: Errno) -> Answer {
    if done > 0 { Ok(done) } else { Err(error) }
}

impl Process {
    fn scatter(&mut self, buffers: Buffers) -> Answer<Scatter> {
        let mut list = Vec::new();
        match buffers {
            Buffers::One(address, length) => list.push([address, length]),
            Buffers::Vector(vector, count) => {
                require(count <= IOV_MAX, EINVAL)?;
                for index in 0..count {
                    list.push(self.memory.read_words(vector.wrapping_add(16 * index))?);
                }
            }
        }
        let checked = |[address, length]: [u64; 2]| {
            require(untagged(address).saturating_add(length) <= ADDRESS_LIMIT, EFAULT)
                .and(Ok((untagged(address), length)))
        };
        list.into_iter().map(checked).collect::<Answer<_>>().map(Scatter)
    }

    pub(super) fn read(&mut self, descriptor: u64, buffers: Buffers, at: Option<u64>, streams: &mut Streams) -> Answer {
        let waits = self.files.get(descriptor)?.flags & O_NONBLOCK == 0;
        let result = self.read_now(descriptor, buffers, at, streams);
        if result == Err(EAGAIN) && waits { Err(self.block(Awaited::Files, None, RESTART)) } else { result }
    }

    pub(super) fn recvfrom(&mut self, descriptor: u64, buffers: Buffers, flags: u32, streams: &mut Streams) -> Answer {
        self.socket_pipes(descriptor)?;
        require(flags & !(MSG_DONTWAIT | MSG_NOSIGNAL) == 0, EINVAL)?;
        let read = if flags & MSG_DONTWAIT == 0 { Process::read } else { Process::read_now };
        read(self, descriptor, buffers, None, streams)
    }

    fn read_now(&mut self, descriptor: u64, buffers: Buffers, at: Option<u64>, streams: &mut Streams) -> Answer {
        require(self.files.get(descriptor)?.flags & O_ACCMODE != O_WRONLY, EBADF)?;
        let scatter = self.scatter(buffers)?;
        let mut done = 0;
        loop {
            let mut piece = vec![0; (scatter.length() - done).min(PIECE) as usize];
            let at = at.map(|at| at.saturating_add(done));
            let stored = self.read_piece(descriptor, &mut piece, at, streams).and_then(|count| {
                let mut parts = scatter.parts(done, count);
                parts.try_for_each(|(address, part)| self.memory.write(address, &piece[part])).and(Ok(count))
            });
            match stored {
                Ok(count) if count as u64 == PIECE => done += PIECE,
                Ok(count) => return Ok(done + count as u64),
                Err(ECANCELED) => {
                    self.kill(SIGINT, "interrupted while it waited for input");
                    return Err(ECANCELED);
                }
                Err(error) => return partial(done, error),
            }
        }
    }

    fn read_piece(
        &mut self,
        descriptor: u64,
        bytes: &mut [u8],
        at: Option<u64>,
        streams: &mut Streams,
    ) -> Answer<usize> {
        let file = self.files.get(descriptor)?;
        let offset = at.unwrap_or(file.offset);
        require(offset as i64 >= 0, EINVAL)?;
        let count = match &mut file.kind {
            Kind::Stream(_) | Kind::Pipe { .. } | Kind::Counter { .. } if at.is_some() => return Err(ESPIPE),
            Kind::Host(host) => {
                let count = host.read_at(bytes, offset)?;
                self.memory.after_file_read(host.inode, offset, &mut bytes[..count]);
                count
            }
            Kind::Text(text) => text.get(offset as usize..).unwrap_or_default().read(bytes)?,
            Kind::Stream(_) => return self.read_input(bytes, streams),
            Kind::Device(Device::Null) => 0,
            Kind::Device(Device::Zero | Device::Full) => return Ok(bytes.len()),
            Kind::Device(Device::Random) => {
                self.random.fill(bytes);
                return Ok(bytes.len());
            }
            &mut Kind::Pipe { from, .. } => {
                let Some(pipe) = from.and_then(|id| self.files.pipes.get_mut(&id)) else { return Ok(0) };
                require(!pipe.bytes.is_empty() || pipe.writer_left || bytes.is_empty(), EAGAIN)?;
                let count = bytes.len().min(pipe.bytes.len());
                pipe.bytes.read_exact(&mut bytes[..count])?;
                (pipe.changes, self.files.changed) = (pipe.changes + 1, true);
                return Ok(count);
            }
            Kind::Counter { count, semaphore, changes } => {
                let result = bytes.first_chunk_mut().ok_or(EINVAL)?;
                require(*count > 0, EAGAIN)?;
                let taken = if *semaphore { 1 } else { *count };
                (*result, *count, *changes) = (taken.to_le_bytes(), *count - taken, *changes + 1);
                self.files.changed = true;
                return Ok(8);
            }
            Kind::Folder { .. } => return Err(EISDIR),
            Kind::Epoll(_) => return Err(EINVAL),
        };
        if at.is_none() {
            file.offset += count as u64;
        }
        Ok(count)
    }

    /// Fills `bytes` unless the input ends, so that the timing of whatever feeds it cannot show.
    fn read_input(&mut self, bytes: &mut [u8], streams: &mut Streams) -> Answer<usize> {
        let replayed = std::mem::take(&mut self.input_to_skip);
        let count = if streams.interactive {
            streams.input.read(bytes)?
        } else {
            io::copy(&mut streams.input.by_ref().take(replayed), &mut io::sink())?;
            io::copy(&mut streams.input.by_ref().take(bytes.len() as u64), &mut &mut *bytes)? as usize
        };
        self.input_consumed += count as u64;
        Ok(count)
    }

    pub(super) fn write(
        &mut self,
        descriptor: u64,
        buffers: Buffers,
        at: Option<u64>,
        streams: &mut Streams,
    ) -> Answer {
        self.write_with(descriptor, buffers, at, 0, streams)
    }

    pub(super) fn sendto(&mut self, descriptor: u64, buffers: Buffers, flags: u32, streams: &mut Streams) -> Answer {
        self.socket_pipes(descriptor)?;
        self.write_with(descriptor, buffers, None, flags, streams)
    }

    fn write_with(
        &mut self,
        descriptor: u64,
        buffers: Buffers,
        at: Option<u64>,
        flags: u32,
        streams: &mut Streams,
    ) -> Answer {
        let waits = self.files.get(descriptor)?.flags & O_NONBLOCK == 0 && flags & MSG_DONTWAIT == 0;
        let scatter = self.scatter(buffers)?;
        let mut done = self.thread().wait.map_or(0, |wait| wait.progress);
        let error = loop {
            let mut piece = vec![0; scatter.length().saturating_sub(done).min(PIECE) as usize];
            let written = (scatter.parts(done, piece.len()))
                .try_for_each(|(address, part)| self.memory.read(address, &mut piece[part]))
                .and_then(|()| self.write_piece(descriptor, &piece, at.map(|at| at.saturating_add(done)), streams));
            match written {
                Ok(count) if done + count as u64 >= scatter.length() => return Ok(done + count as u64),
                Ok(count) => done += count as u64,
                Err(EAGAIN) if waits => break self.block(Awaited::Files, None, RESTART),
                Err(error) => break error,
            }
        };
        if let (BLOCKED, Some(wait)) = (error, &mut self.thread().wait) {
            wait.progress = done;
            return Err(BLOCKED);
        }
        partial(done, self.signal_if_broken(error, flags))
    }

    fn signal_if_broken(&mut self, error: Errno, flags: u32) -> Errno {
        if error == EPIPE && flags & MSG_NOSIGNAL == 0 {
            self.send(Signal::from_self(SIGPIPE, SI_USER), Some(self.threads.current)).ok();
        }
        error
    }

    /// Passes at least one byte, if there is one, or fails.
    fn write_piece(&mut self, descriptor: u64, bytes: &[u8], at: Option<u64>, streams: &mut Streams) -> Answer<usize> {
        let now = self.read_clock(Source::TimeOfDay);
        let file = self.files.get(descriptor)?;
        require(file.flags & O_ACCMODE != 0, EBADF)?;
        match &mut file.kind {
            Kind::Stream(_) | Kind::Pipe { .. } | Kind::Counter { .. } if at.is_some() => return Err(ESPIPE),
            Kind::Host(host) => {
                let offset = if file.flags & O_APPEND == 0 { at.unwrap_or(file.offset) } else { host.length()? };
                require(offset.saturating_add(bytes.len() as u64) as i64 >= 0, EFBIG)?;
                host.write_at(bytes, offset)?;
                self.memory.after_file_write(host.inode, offset, bytes);
                self.inodes.attributes_mut(host.inode).modified = Some(now);
                if at.is_none() {
                    file.offset = offset + bytes.len() as u64;
                }
            }
            Kind::Stream(stream) => {
                let sink = if *stream == Stream::Errors { &mut streams.errors } else { &mut streams.output };
                sink.write_all(bytes)?;
                sink.flush()?;
            }
            Kind::Device(Device::Full) => return Err(ENOSPC),
            Kind::Device(_) => {}
            &mut Kind::Pipe { to, .. } => {
                let pipe = to.and_then(|id| self.files.pipes.get_mut(&id));
                let pipe = pipe.filter(|pipe| !pipe.reader_left && !pipe.writer_left).ok_or(EPIPE)?;
                let count = bytes.len().min(PIPE_CAPACITY - pipe.bytes.len());
                require(count == bytes.len() || count > 0 && bytes.len() > PIPE_BUF, EAGAIN)?;
                pipe.bytes.extend(&bytes[..count]);
                (pipe.changes, self.files.changed) = (pipe.changes + 1, true);
                return Ok(count);
            }
            Kind::Counter { count, changes, .. } => {
                let added = bytes.try_into().map(u64::from_le_bytes).ok().filter(|&added| added != u64::MAX);
                *count =
                    Some(count.saturating_add(added.ok_or(EINVAL)?)).filter(|&sum| sum < u64::MAX).ok_or(EAGAIN)?;
                *changes += 1;
                self.files.changed = true;
            }
            Kind::Text(_) | Kind::Folder { .. } | Kind::Epoll(_) => return Err(EINVAL),
        }
        Ok(bytes.len())
    }

    /// Moves one piece of a regular file; callers repeat.
    pub(super) fn sendfile(&mut self, to: u64, from: u64, position: u64, count: u64, streams: &mut Streams) -> Answer {
        let source = self.files.get(from)?;
        require(matches!(source.kind, Kind::Host(_)), EINVAL)?;
        let [offset] = if position == 0 { [source.offset] } else { self.memory.read_words(position)? };
        let mut piece = vec![0; count.min(PIECE) as usize];
        let length = self.read_piece(from, &mut piece, Some(offset), streams)?;
        let written = match self.write_piece(to, &piece[..length], None, streams) {
            Ok(written) => written as u64,
            Err(EAGAIN) if self.files.get(to)?.flags & O_NONBLOCK == 0 => {
                return Err(self.block(Awaited::Files, None, RESTART));
            }
            Err(error) => return Err(self.signal_if_broken(error, 0)),
        };
        match position {
            0 => self.files.get(from)?.offset = offset + written,
            _ => self.memory.write_words(position, &[offset + written])?,
        }
        Ok(written)
    }
}
