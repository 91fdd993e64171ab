//! Starting and ending threads, and what a process can ask about itself and its machine.

use super::futex::ANY_WAITER;
use super::time::timeval;
use crate::linux::clock::{SECOND, Source};
use crate::linux::errno::{Answer, EAGAIN, EINVAL, ENOSYS, EPERM, ESRCH, require};
use crate::linux::files::MOST_DESCRIPTORS;
use crate::linux::files::synthetic::{HOSTNAME, RELEASE};
use crate::linux::loader::STACK_TOP;
use crate::linux::memory::{Area, PAGE};
use crate::linux::signals::MOST_PENDING;
use crate::linux::threads::{MOST_THREADS, PID, Thread};
use crate::linux::{Ending, Process, UID};

const CLONE_THREAD: u64 = 0x10000;
const CLONE_SETTLS: u64 = 0x80000;
const CLONE_PARENT_SETTID: u64 = 0x100000;
const CLONE_CHILD_CLEARTID: u64 = 0x200000;
const CLONE_CHILD_SETTID: u64 = 0x1000000;

const RLIMIT_STACK: u32 = 3;
const RLIMIT_CORE: u32 = 4;
const RLIMIT_NPROC: u32 = 6;
const RLIMIT_NOFILE: u32 = 7;
const RLIMIT_SIGPENDING: u32 = 11;
const UNLIMITED: u64 = u64::MAX;
const LARGEST_STACK: u64 = 4 << 30;

const PR_GET_DUMPABLE: u32 = 3;
const PR_SET_NAME: u32 = 15;
const PR_GET_NAME: u32 = 16;
/// `PR_SET_PDEATHSIG`, `PR_SET_DUMPABLE`, `PR_SET_TIMERSLACK` and `PR_SET_NO_NEW_PRIVS`.
const PR_WITHOUT_EFFECT: [u32; 4] = [1, 4, 29, 38];

/// The process may only stay who it is.
pub fn set_ids(ids: &[u64]) -> Answer {
    require(ids.iter().all(|&id| matches!(id as u32, UID | u32::MAX)), EPERM).and(Ok(0))
}

impl Process {
    pub(super) fn clone_thread(&mut self, flags: u64, stack: u64, parent_tid: u64, tls: u64, child_tid: u64) -> Answer {
        if flags & CLONE_THREAD == 0 {
            return self.refuse("start another process", ENOSYS);
        }
        let id = self.threads.next_id();
        // A lock word has 30 bits for its owner.
        require(self.threads.all.len() < MOST_THREADS && id < 1 << 30, EAGAIN)?;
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
        self.abandon_locks().ok();
        let clear_tid = self.thread().clear_tid;
        if self.memory.write_u32(clear_tid, 0).is_ok() {
            self.futex_wake(clear_tid, ANY_WAITER, 1);
        }
        self.threads.remove(self.threads.current);
        if self.threads.all.is_empty() { self.exit_group(status) } else { Ok(0) }
    }

    pub(super) fn exit_group(&mut self, status: u8) -> Answer {
        self.ending = Some(Ending::Exited(status));
        Ok(0)
    }

    pub(super) fn sched_yield(&mut self) -> Answer {
        self.threads.preempt(self.threads.current);
        Ok(0)
    }

    /// 0 means the caller.
    fn named_thread(&mut self, id: u32) -> Answer<(u32, &mut Thread)> {
        let id = if id == 0 { self.threads.current } else { id };
        Ok((id, self.threads.all.get_mut(&id).ok_or(ESRCH)?))
    }

    pub(super) fn sched_setaffinity(&mut self, id: u32, size: u32, mask: u64) -> Answer {
        require(size > 0, EINVAL)?;
        let affinity = u64::from(self.memory.read_bytes(mask, 1)?[0]) & self.threads.every_core();
        require(affinity != 0, EINVAL)?;
        let (id, thread) = self.named_thread(id)?;
        thread.affinity = affinity;
        if affinity >> thread.last_core & 1 == 0 {
            self.threads.preempt(id);
        }
        Ok(0)
    }

    pub(super) fn sched_getaffinity(&mut self, id: u32, size: u32, result: u64) -> Answer {
        require(size > 0 && size.is_multiple_of(8), EINVAL)?;
        let affinity = self.named_thread(id)?.1.affinity;
        self.memory.write_words(result, &[affinity]).and(Ok(8))
    }

    pub(super) fn getcpu(&mut self, core: u64, node: u64) -> Answer {
        let results = [(core, self.thread().last_core as u32), (node, 0)];
        let mut wanted = results.into_iter().filter(|&(address, _)| address != 0);
        wanted.try_for_each(|(address, value)| self.memory.write_u32(address, value)).and(Ok(0))
    }

    pub(super) fn get_ids(&mut self, results: [u64; 3]) -> Answer {
        results.into_iter().try_for_each(|address| self.memory.write_u32(address, UID)).and(Ok(0))
    }

    pub(super) fn prctl(&mut self, option: u32, argument: u64) -> Answer {
        match option {
            PR_SET_NAME => {
                self.thread().name = self.memory.read_string(argument)?.into_iter().take(15).collect();
                if self.threads.current == PID {
                    self.note_name();
                }
                Ok(0)
            }
            PR_GET_NAME => {
                let mut name = self.thread().name.clone();
                name.resize(16, 0);
                self.memory.write(argument, &name).and(Ok(0))
            }
            PR_GET_DUMPABLE => Ok(1),
            _ => require(PR_WITHOUT_EFFECT.contains(&option), EINVAL).and(Ok(0)),
        }
    }

    /// Limits are remembered, but only the stack's has an effect.
    pub(super) fn prlimit64(&mut self, resource: u32, new: u64, old: u64) -> Answer {
        require(resource < 16, EINVAL)?;
        let before = self.limits.get(&resource).copied().unwrap_or(match resource {
            RLIMIT_STACK => [self.image.stack_bytes, UNLIMITED],
            RLIMIT_CORE => [0, UNLIMITED],
            RLIMIT_NPROC => [MOST_THREADS as u64; 2],
            RLIMIT_NOFILE => [MOST_DESCRIPTORS.into(); 2],
            RLIMIT_SIGPENDING => [MOST_PENDING as u64; 2],
            _ => [UNLIMITED; 2],
        });
        if new != 0 {
            let [soft, hard] = self.memory.read_words(new)?;
            require(soft <= hard, EINVAL)?;
            require(hard <= before[1], EPERM)?;
            self.limits.insert(resource, [soft, hard]);
            if resource == RLIMIT_STACK {
                self.grow_stack(soft.min(LARGEST_STACK).next_multiple_of(PAGE))?;
            }
        }
        self.memory.write_words_if_wanted(old, &before).and(Ok(0))
    }

    fn grow_stack(&mut self, bytes: u64) -> Answer<()> {
        let added = STACK_TOP - bytes..STACK_TOP - self.image.stack_bytes;
        let stack = self.memory.areas.find(added.end).map(|stack| stack.protection);
        if let Some(protection) = stack.filter(|_| !added.is_empty() && self.memory.areas.is_free(added.clone())) {
            let area = Area::anonymous(added, protection, "[stack]");
            self.note_mapping(&area);
            self.memory.map(area)?;
            self.image.stack_bytes = bytes;
        }
        Ok(())
    }

    pub(super) fn getrusage(&mut self, who: i32, result: u64) -> Answer {
        // RUSAGE_CHILDREN, RUSAGE_SELF and RUSAGE_THREAD.
        let usage = match who {
            -1 => return self.memory.write_words(result, &[0; 18]).and(Ok(0)),
            0 => self.usage(None, self.threads.cpu_time),
            1 => self.usage(Some(self.threads.current), self.read_clock(Source::ThreadCpu(self.threads.current))),
            _ => return Err(EINVAL),
        };
        let mut words = [0; 18];
        words[..4].copy_from_slice([usage.user_time, usage.system_time].map(timeval).as_flattened());
        (words[4], words[8]) = (self.memory.peak_bytes >> 10, usage.faults);
        self.memory.write_words(result, &words).and(Ok(0))
    }

    pub(super) fn sysinfo(&mut self, result: u64) -> Answer {
        let (total, used) = (self.memory.total_bytes(), self.memory.used_bytes());
        let (uptime, threads) = (self.read_clock(Source::Uptime) / SECOND, self.threads.all.len() as u64);
        self.memory
            .write_words(result, &[uptime, 0, 0, 0, total, total - used, 0, 0, 0, 0, threads, 0, 0, 1])
            .and(Ok(0))
    }

    pub(super) fn uname(&mut self, result: u64) -> Answer {
        let fields = ["Linux", HOSTNAME, RELEASE, "#1 SMP", "aarch64", "(none)"].map(|field| format!("{field:\0<65}"));
        self.memory.write(result, fields.concat().as_bytes()).and(Ok(0))
    }

    pub(super) fn getrandom(&mut self, buffer: u64, length: u64) -> Answer {
        const MOST_BYTES: u64 = (32 << 20) - 1;
        let mut bytes = vec![0; length.min(MOST_BYTES) as usize];
        self.random.fill(&mut bytes);
        self.memory.write(buffer, &bytes).and(Ok(bytes.len() as u64))
    }
}
