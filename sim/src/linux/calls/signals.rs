//! Calls that send, block and wait for signals.

use crate::linux::Process;
use crate::linux::errno::{Answer, EAGAIN, EINTR, EINVAL, ENOMEM, EPERM, ESRCH, require};
use crate::linux::signals::{Action, AlternateStack, SI_TKILL, SI_USER, Signal, UNBLOCKABLE, bit};
use crate::linux::threads::{Awaited, PID};

const SIG_BLOCK: u32 = 0;
const SIG_UNBLOCK: u32 = 1;
const SIG_SETMASK: u32 = 2;
const MINSIGSTKSZ: u64 = 5120;

pub fn signal_number(number: u32) -> Answer<u8> {
    require((1..=64).contains(&number), EINVAL).and(Ok(number as u8))
}

impl Process {
    pub(super) fn rt_sigaction(&mut self, number: u32, new: u64, old: u64) -> Answer {
        let number = signal_number(number)?;
        let before = *self.signals.action(number);
        if new != 0 {
            require(bit(number) & UNBLOCKABLE == 0, EINVAL)?;
            let [handler, flags, restorer, mask] = self.memory.read_words(new)?;
            *self.signals.action(number) = Action { handler, flags, restorer, mask };
            let ignored = self.signals.ignored() & bit(number);
            self.signals.pending.discard(ignored);
            self.threads.all.values_mut().for_each(|thread| thread.pending.discard(ignored));
        }
        self.memory.write_words_if_wanted(old, &[before.handler, before.flags, before.restorer, before.mask]).and(Ok(0))
    }

    pub(super) fn rt_sigprocmask(&mut self, how: u32, new: u64, old: u64) -> Answer {
        let before = self.thread().blocked_signals;
        if new != 0 {
            let [set] = self.memory.read_words(new)?;
            self.thread().blocked_signals = !UNBLOCKABLE
                & match how {
                    SIG_BLOCK => before | set,
                    SIG_UNBLOCK => before & !set,
                    SIG_SETMASK => set,
                    _ => return Err(EINVAL),
                };
        }
        self.memory.write_words_if_wanted(old, &[before]).and(Ok(0))
    }

    pub(super) fn rt_sigpending(&mut self, result: u64) -> Answer {
        let set = self.pending_signals() & self.thread().blocked_signals;
        self.memory.write_words(result, &[set]).and(Ok(0))
    }

    /// Takes the mask at `address`, if there is one, until the call ends.
    pub(super) fn mask_while_waiting(&mut self, address: u64) -> Answer<()> {
        if address != 0 && self.thread().saved_mask.is_none() {
            let [mask] = self.memory.read_words(address)?;
            let thread = self.thread();
            thread.saved_mask = Some(std::mem::replace(&mut thread.blocked_signals, mask & !UNBLOCKABLE));
        }
        Ok(())
    }

    pub(super) fn rt_sigsuspend(&mut self, mask: u64) -> Answer {
        self.mask_while_waiting(mask)?;
        Err(self.block(Awaited::Time, None, EINTR))
    }

    pub(super) fn rt_sigtimedwait(&mut self, set: u64, info: u64, timeout: u64) -> Answer {
        let set = self.memory.read_words::<1>(set)?[0] & !UNBLOCKABLE;
        let timeout = self.read_timeout(timeout)?;
        if let Some(signal) = self.take_signal(set) {
            return self.memory.write_words_if_wanted(info, &signal.siginfo()).and(Ok(signal.number.into()));
        }
        let deadline = self.deadline(timeout);
        require(!self.has_passed(deadline), EAGAIN)?;
        Err(self.block(Awaited::Time, deadline, EINTR))
    }

    pub(super) fn sigaltstack(&mut self, new: u64, old: u64) -> Answer {
        let (stack, sp) = (self.thread().alternate_stack, self.thread().registers.sp);
        if new != 0 {
            let [base, flags, size] = self.memory.read_words(new)?;
            require(!stack.holds(sp), EPERM)?;
            // The top bit is SS_AUTODISARM.
            self.thread().alternate_stack = match flags & 0x7fff_ffff {
                AlternateStack::DISABLED => AlternateStack::default(),
                0 | AlternateStack::IN_USE if size < MINSIGSTKSZ => return Err(ENOMEM),
                0 | AlternateStack::IN_USE => AlternateStack { base, size },
                _ => return Err(EINVAL),
            };
        }
        self.memory.write_words_if_wanted(old, &stack.describe(sp)).and(Ok(0))
    }

    /// There is no other process to signal.
    pub(super) fn kill_call(&mut self, process: i32, number: u32) -> Answer {
        require(process == 0 || process.unsigned_abs() == PID, ESRCH)?;
        if number != 0 {
            self.send(Signal::from_self(signal_number(number)?, SI_USER), None)?;
        }
        Ok(0)
    }

    pub(super) fn tgkill(&mut self, process: u32, thread: u32, number: u32) -> Answer {
        require(process == PID && self.threads.all.contains_key(&thread), ESRCH)?;
        if number != 0 {
            self.send(Signal::from_self(signal_number(number)?, SI_TKILL), Some(thread))?;
        }
        Ok(0)
    }

    pub(super) fn rt_sigqueueinfo(&mut self, process: u32, thread: Option<u32>, number: u32, info: u64) -> Answer {
        require(process == PID, ESRCH)?;
        let [_, code, sender, value] = self.memory.read_words(info)?;
        self.send(Signal { number: signal_number(number)?, code: code as i32, details: [sender, value] }, thread)
            .and(Ok(0))
    }
}
