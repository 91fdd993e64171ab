//! Starting and ending threads, and what a process can ask about itself and its machine.

use super::futex::ANY_WAITER;
use super::time::timeval;
use crate::emulated_kernel::clock::{ClockId, SECOND};
use crate::emulated_kernel::errno::{Answer, EAGAIN, EINVAL, ENOSYS, EPERM, ESRCH, require};
use crate::emulated_kernel::files::synthetic::{HOSTNAME, RELEASE};
use crate::emulated_kernel::limits::RLIMIT_NPROC;
use crate::emulated_kernel::threads::{PID, Thread};
use crate::emulated_kernel::{Process, UID};

/// The process's parent, which also leads its session. The process leads a group of its own.
pub const PARENT: u32 = 1;

const CLONE_VM: u64 = 0x100;
const CLONE_FS: u64 = 0x200;
const CLONE_FILES: u64 = 0x400;
const CLONE_SIGHAND: u64 = 0x800;
const CLONE_THREAD: u64 = 0x10000;
const CLONE_SETTLS: u64 = 0x80000;
const CLONE_PARENT_SETTID: u64 = 0x100000;
const CLONE_CHILD_CLEARTID: u64 = 0x200000;
const CLONE_CHILD_SETTID: u64 = 0x1000000;
/// `CLONE_PIDFD`, `CLONE_VFORK`, and new namespaces.
const CLONE_NOT_EMULATED: u64 = 0x7e02_5000;

/// The process may only stay who it is.
pub fn set_ids(ids: &[u64]) -> Answer {
    require(ids.iter().all(|&id| matches!(id as u32, UID | u32::MAX)), EPERM).and(Ok(0))
}

impl Process {
    pub(super) fn clone_thread(&mut self, flags: u64, stack: u64, parent_tid: u64, tls: u64, child_tid: u64) -> Answer {
        if flags & CLONE_THREAD == 0 {
            return Err(self.unsupported("of a new process", ENOSYS));
        }
        require(flags & (CLONE_VM | CLONE_SIGHAND) == CLONE_VM | CLONE_SIGHAND, EINVAL)?;
        if flags & (CLONE_FS | CLONE_FILES | CLONE_NOT_EMULATED) != CLONE_FS | CLONE_FILES {
            return Err(self.unsupported(&format!("with flags {flags:#x}"), EINVAL));
        }
        let id = self.threads.next_id();
        // A lock word has 30 bits for its owner.
        require((self.threads.all.len() as u64) < self.limit(RLIMIT_NPROC) && id < 1 << 30, EAGAIN)?;
        for (flag, address) in [(CLONE_PARENT_SETTID, parent_tid), (CLONE_CHILD_SETTID, child_tid)] {
            if flags & flag != 0 {
                self.memory.write_u32(address, id)?;
            }
        }
        let parent = self.thread();
        let mut registers = parent.registers.clone();
        registers.x[0] = 0;
        if stack != 0 {
            registers.sp = stack;
        }
        if flags & CLONE_SETTLS != 0 {
            registers.thread_pointer = tls;
        }
        let child = Thread {
            registers,
            name: parent.name.clone(),
            affinity: parent.affinity,
            scheduling: parent.scheduling.inherited(),
            blocked_signals: parent.blocked_signals,
            clear_tid: if flags & CLONE_CHILD_CLEARTID == 0 { 0 } else { child_tid },
            ..Thread::default()
        };
        self.threads.spawn(child);
        Ok(id.into())
    }

    pub(super) fn set_tid_address(&mut self, address: u64) -> Answer {
        self.thread().clear_tid = address;
        Ok(self.threads.current.into())
    }

    pub(super) fn exit(&mut self, status: u8) -> Answer {
        self.abandon_locks();
        let clear_tid = self.thread().clear_tid;
        if self.memory.write_u32(clear_tid, 0).is_ok() {
            self.futex_wake(clear_tid, ANY_WAITER, 1);
        }
        self.threads.remove(self.threads.current);
        if self.threads.all.is_empty() { self.exit_group(status) } else { Ok(0) }
    }

    pub(super) fn exit_group(&mut self, status: u8) -> Answer {
        self.exit_status = Some(status);
        Ok(0)
    }

    /// 0 means the caller.
    pub(in crate::emulated_kernel) fn named_thread(&mut self, id: u32) -> Answer<(u32, &mut Thread)> {
        let id = if id == 0 { self.threads.current } else { id };
        Ok((id, self.threads.all.get_mut(&id).ok_or(ESRCH)?))
    }

    /// Any of its threads' ids names the process.
    pub(super) fn is_own_id(&self, id: u32) -> bool {
        id == PID || self.threads.all.contains_key(&id)
    }

    /// Answers a question about process `id`, where 0 means the caller.
    pub(super) fn about_process(&self, id: u32, answer: u32) -> Answer {
        require(id == 0 || self.is_own_id(id), ESRCH).and(Ok(answer.into()))
    }

    pub(super) fn setpgid(&mut self, process: u32, group: i32) -> Answer {
        require(group >= 0, EINVAL)?;
        require(matches!(process, 0 | PID), ESRCH)?;
        require(matches!(group as u32, 0 | PID), EPERM).and(Ok(0))
    }

    pub(super) fn get_ids(&mut self, results: [u64; 3]) -> Answer {
        results.into_iter().try_for_each(|address| self.memory.write_u32(address, UID)).and(Ok(0))
    }

    pub(super) fn getrusage(&mut self, who: i32, result: u64) -> Answer {
        // RUSAGE_CHILDREN, RUSAGE_SELF and RUSAGE_THREAD.
        let usage = match who {
            -1 => return self.memory.write_words(result, &[0; 18]).and(Ok(0)),
            0 => self.usage(None, self.threads.cpu_time),
            1 => self.usage(Some(self.threads.current), self.read_clock(ClockId::ThreadCpu(self.threads.current))),
            _ => return Err(EINVAL),
        };
        let mut words = [0; 18];
        words[..4].copy_from_slice([usage.user_time, usage.system_time].map(timeval).as_flattened());
        (words[4], words[8]) = (self.memory.peak_bytes >> 10, usage.faults);
        let switches = if who == 0 { self.threads.switches } else { self.thread().switches };
        words[16..].copy_from_slice(&[switches.voluntary, switches.forced]);
        self.memory.write_words(result, &words).and(Ok(0))
    }

    pub(super) fn sysinfo(&mut self, result: u64) -> Answer {
        let (total, used) = (self.memory.total_bytes(), self.memory.used_bytes());
        let (uptime, threads) = (self.read_clock(ClockId::Uptime) / SECOND, self.threads.all.len() as u64);
        self.memory
            .write_words(result, &[uptime, 0, 0, 0, total, total - used, 0, 0, 0, 0, threads, 0, 0, 1])
            .and(Ok(0))
    }

    pub(super) fn uname(&mut self, result: u64) -> Answer {
        let fields = ["Linux", HOSTNAME, RELEASE, "#1 SMP", "aarch64", "(none)"].map(|field| format!("{field:\0<65}"));
        self.memory.write(result, fields.concat().as_bytes()).and(Ok(0))
    }

    pub(super) fn getrandom(&mut self, buffer: u64, length: u64, flags: u32) -> Answer {
        const MOST_BYTES: u64 = (32 << 20) - 1;
        // GRND_NONBLOCK, with GRND_RANDOM or GRND_INSECURE.
        require(flags < 6, EINVAL)?;
        let mut bytes = vec![0; length.min(MOST_BYTES) as usize];
        self.random.fill(&mut bytes);
        self.memory.write(buffer, &bytes).and(Ok(bytes.len() as u64))
    }
}
