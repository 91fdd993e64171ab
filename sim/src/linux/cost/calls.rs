//! The work of a system call that shows in its arguments and its answer.

use super::Work;
use crate::linux::Process;
use crate::linux::errno::{Answer, BLOCKED, ENOENT};
use crate::linux::files::{Device, Kind};
use crate::linux::memory::PAGE;

/// All higher numbers share one entry among the kinds of work.
const LAST_NUMBER: u32 = 512;
const O_CREAT: u64 = 0o100;

/// A call as it stood before it was made.
pub struct Call {
    thread: u32,
    pc: u64,
    number: u32,
    arguments: [u64; 3],
    /// It has waited, and has paid for its first try.
    is_retry: bool,
    open_files: usize,
    file_pages: Option<u64>,
}

impl Call {
    /// The descriptor whose file the call may lengthen or cut.
    fn resizes(number: u32, arguments: [u64; 3]) -> Option<u64> {
        match number {
            46 | 47 | 64 | 66 | 68 | 70 | 71 | 287 => Some(arguments[0]), // ftruncate, fallocate, writes, sendfile
            76 | 285 => Some(arguments[2]),                               // splice, copy_file_range
            _ => None,
        }
    }

    /// Linux answers it from the vDSO, with no exception.
    fn stays_in_user_mode(&self) -> bool {
        match self.number {
            113 | 114 => matches!(self.arguments[0] as i32, 0 | 1 | 4..=7 | 11), // clock_gettime, clock_getres
            169 => true,                                                         // gettimeofday
            _ => false,
        }
    }
}

impl Process {
    fn file_pages(&mut self, number: u32, arguments: [u64; 3]) -> Option<u64> {
        let Kind::Host(file) = &self.files.get(Call::resizes(number, arguments)?).ok()?.kind else { return None };
        Some(file.length().ok()?.div_ceil(PAGE))
    }

    /// Notes the call in the current thread's registers, for [`Process::charge_call`].
    pub(in crate::linux) fn before_call(&mut self) -> Call {
        let thread = self.thread();
        let (x, pc, is_retry) = (&thread.registers.x, thread.registers.pc.wrapping_sub(4), thread.wait.is_some());
        let (number, arguments) = ((x[8] as u32).min(LAST_NUMBER), [x[0], x[1], x[2]]);
        let (file_pages, open_files) = (self.file_pages(number, arguments), self.files.open.len());
        Call { thread: self.threads.current, pc, number, arguments, is_retry, open_files, file_pages }
    }

    pub(in crate::linux) fn charge_call(&mut self, call: Call, answer: Answer) {
        if call.stays_in_user_mode() {
            self.accounts.owe(call.thread, call.pc, Work::ReadClock.estimate().cycles).in_user_mode +=
                Work::ReadClock.estimate().cycles;
        } else if !call.is_retry {
            self.memory.work.add(Work::Call(call.number), 1);
            self.count_request(&call);
        } else if answer != Err(BLOCKED) {
            self.accounts.wakes += 1;
            let waited_for_descriptor = !matches!(call.number, 98 | 101 | 115); // futex, nanosleep, clock_nanosleep
            self.memory.work.add(Work::Recheck, waited_for_descriptor.into());
        }
        let mut cycles = 0;
        match answer {
            Ok(result) => cycles += self.count_result(&call, result),
            Err(ENOENT) => self.memory.work.add(Work::MissingName, 1),
            Err(_) => {}
        }
        self.memory.work.add(Work::ReleaseFile, call.open_files.saturating_sub(self.files.open.len()) as u64);
        cycles += self.count_file_pages(&call);
        cycles += self.price_work(call.thread);
        self.accounts.owe(call.thread, call.pc, cycles);
    }

    fn count_request(&mut self, call: &Call) {
        let [a, b, _] = call.arguments;
        let (work, count) = match call.number {
            25 if matches!(b as u32, 5..=7 | 36..=38) => (Work::LockFile, 1), // fcntl
            63..=70 | 206 | 207 | 211 | 212 | 286 | 287 => match self.files.get(a).map(|file| &file.kind) {
                Ok(Kind::Device(_)) | Err(_) => return,
                Ok(Kind::Counter { .. }) => (Work::UseCounter, 1),
                Ok(Kind::Pipe { from: Some(_), to: Some(_) }) => (Work::UseSocket, 1),
                Ok(Kind::Pipe { .. } | Kind::Stream(_)) => (Work::UsePipe, 1),
                Ok(_) if matches!(call.number, 63 | 65 | 67 | 69 | 286) => (Work::ReadFile, 1),
                Ok(_) => (Work::WriteFile, 1),
            },
            // pselect6 and ppoll, which look at no more than is open.
            72 => (Work::PolledDescriptor, (a as u32 as usize).min(self.files.descriptors.len()) as u64),
            73 => (Work::PolledDescriptor, (b as u32 as usize).min(self.files.descriptors.len()) as u64),
            _ => return,
        };
        self.memory.work.add(work, count);
    }

    /// Returns the cycles of a copy that no file took part in.
    fn count_result(&mut self, call: &Call, result: u64) -> u64 {
        let [a, b, c] = call.arguments;
        let work = match call.number {
            22 | 441 => Work::ReadyEvent, // epoll_pwait, epoll_pwait2
            56 if c & O_CREAT != 0 => {
                let is_empty = |kind: &Kind| matches!(kind, Kind::Host(file) if file.length() == Ok(0));
                let is_new = self.files.get(result).is_ok_and(|file| is_empty(&file.kind));
                self.memory.work.add(Work::CreateFile, is_new.into());
                return 0;
            }
            61 => Work::ListedByte,                                 // getdents64
            98 if matches!(b & 0x7f, 1 | 3..=5 | 10) => Work::Wake, // futex, which says how many it woke
            278 => Work::RandomByte,                                // getrandom
            63..=70 | 206 | 207 | 211 | 212 | 286 | 287 => match self.files.get(a).map(|file| &file.kind) {
                Ok(Kind::Device(Device::Random)) => Work::RandomByte,
                Ok(Kind::Device(Device::Zero)) if call.number == 63 => return self.accounts.prices.of_buffer(result),
                Ok(Kind::Device(_)) | Err(_) => return 0,
                Ok(Kind::Host(_)) => return self.accounts.prices.of_buffer(result),
                Ok(_) => return self.accounts.prices.of_copy(result),
            },
            71 | 76 | 285 => return self.accounts.prices.of_buffer(result), // sendfile, splice, copy_file_range
            _ => return 0,
        };
        self.memory.work.add(work, result);
        0
    }

    /// Returns the cycles of the files' side of copies.
    fn count_file_pages(&mut self, call: &Call) -> u64 {
        let before = call.file_pages.unwrap_or(u64::MAX);
        let (mut cycles, mut new) = (0, 0);
        for copy in std::mem::take(&mut self.memory.work.copies) {
            let first_new = if copy.writes { before } else { u64::MAX };
            new += copy.range.end.div_ceil(PAGE).saturating_sub(first_new.max(copy.range.start / PAGE));
            cycles += self.accounts.prices.of_file(copy.inode, copy.range, first_new);
        }
        match (call.number, call.file_pages) {
            (46 | 47, Some(before)) => {
                // No more of a file can have been cached than there is RAM; the rest was a hole or on a disk.
                let (after, most) = (self.file_pages(call.number, call.arguments), self.memory.total_bytes() / PAGE);
                self.memory.work.add(Work::FreeFilePage, before.saturating_sub(after.unwrap_or(before)).min(most));
            }
            _ => self.memory.work.add(Work::NewFilePage, new),
        }
        cycles
    }
}
