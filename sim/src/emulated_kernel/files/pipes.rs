//! Pipes. A pair of sockets is two of them.

use crate::checkpoint::{stored, stored_as};
use crate::emulated_kernel::errno::{Answer, EAGAIN, ECONNRESET, EPIPE, require};
use anyhow::{Result, ensure};
use std::collections::VecDeque;

pub const PIPE_CAPACITY: usize = 64 << 10;
/// Linux's default and largest `SO_SNDBUF` and `SO_RCVBUF`.
pub const SOCKET_BUFFER: usize = 212_992;
/// A write of up to this many bytes is never split.
const PIPE_BUF: usize = 4096;

#[derive(Default)]
pub struct Pipe {
    pub bytes: VecDeque<u8>,
    pub capacity: usize,
    pub reader_left: bool,
    pub writer_left: bool,
    /// By `shutdown` at either end.
    pub is_shut: bool,
    /// The socket that wrote to it was closed with data unread, and the reader has not been told yet.
    pub is_reset: bool,
    /// Counts whatever may wake a poller. `reads` and `writes` are among them.
    pub changes: u64,
    pub reads: u64,
    pub writes: u64,
}

stored_as!(struct Pipe => stored::Pipe {
    bytes, capacity, reader_left, writer_left, is_shut, is_reset, changes, reads, writes,
} then Pipe::check);

/// In nanoseconds and bytes.
#[derive(Clone, Copy, Default)]
pub struct SocketOptions {
    pub receive_timeout: Option<u64>,
    pub send_timeout: Option<u64>,
    /// As on Linux, only the sender's buffer limits a Unix socket.
    pub receive_buffer: Option<usize>,
}

stored_as!(struct SocketOptions => stored::SocketOptions { receive_timeout, send_timeout, receive_buffer });

impl Pipe {
    /// Nothing more will be written.
    pub fn has_ended(&self) -> bool {
        self.reader_left || self.writer_left || self.is_shut
    }

    pub fn has_room(&self) -> bool {
        self.bytes.len() + PIPE_BUF <= self.capacity
    }

    /// Copies what lies after the first `skip` bytes.
    pub fn peek(&mut self, skip: usize, bytes: &mut [u8]) -> Answer<usize> {
        let count = bytes.len().min(self.bytes.len().saturating_sub(skip));
        if count == 0 && !bytes.is_empty() {
            require(!std::mem::take(&mut self.is_reset), ECONNRESET)?;
            return require(self.has_ended(), EAGAIN).and(Ok(0));
        }
        bytes[..count].iter_mut().zip(self.bytes.iter().skip(skip)).for_each(|(to, &from)| *to = from);
        Ok(count)
    }

    pub fn consume(&mut self, count: usize, is_socket: bool) {
        // Only a pipe that was full wakes its writer.
        if is_socket || !self.has_room() {
            (self.changes, self.reads) = (self.changes + 1, self.reads + 1);
        }
        self.bytes.drain(..count);
    }

    pub fn write(&mut self, bytes: &[u8]) -> Answer<usize> {
        require(!self.has_ended(), EPIPE)?;
        let count = bytes.len().min(self.capacity.saturating_sub(self.bytes.len()));
        require(count == bytes.len() || count > 0 && bytes.len() > PIPE_BUF, EAGAIN)?;
        self.bytes.extend(&bytes[..count]);
        (self.changes, self.writes) = (self.changes + 1, self.writes + 1);
        Ok(count)
    }

    fn check(&self) -> Result<()> {
        ensure!(self.reads.saturating_add(self.writes) <= self.changes, "a pipe's counts do not add up");
        Ok(())
    }
}
