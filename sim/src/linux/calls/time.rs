//! Clocks, sleeps and timers.

use super::descriptors::CREATION_FLAGS;
use super::signals::signal_number;
use crate::linux::Process;
use crate::linux::clock::{SECOND, Source, Timer, TimerId};
use crate::linux::errno::{Answer, EAGAIN, EINTR, EINVAL, require};
use crate::linux::files::Kind;
use crate::linux::signals::{SI_KERNEL, SI_TIMER, SIGALRM, SIGPROF, SIGVTALRM, Signal};
use crate::linux::threads::Awaited;

pub const CLOCK_MONOTONIC: i32 = 1;
const TIMER_ABSTIME: u32 = 1;
const MOST_POSIX_TIMERS: u32 = 1024;
/// The units, in nanoseconds, of the second field of a `timespec` and of a `timeval`.
const NANOSECONDS: u64 = 1;
const MICROSECONDS: u64 = 1000;

const SIGEV_NONE: u32 = 1;
const SIGEV_THREAD_ID: u32 = 4;

fn split(time: u64, unit: u64) -> [u64; 2] {
    [time / SECOND, time % SECOND / unit]
}

fn join([seconds, fraction]: [u64; 2], unit: u64) -> Answer {
    require(seconds as i64 >= 0 && fraction < SECOND / unit, EINVAL)?;
    Ok(seconds.saturating_mul(SECOND).saturating_add(fraction * unit))
}

pub fn timespec(time: u64) -> [u64; 2] {
    split(time, NANOSECONDS)
}

pub fn timeval(time: u64) -> [u64; 2] {
    split(time, MICROSECONDS)
}

/// A negative timeout means none.
pub fn milliseconds(timeout: i32) -> Option<u64> {
    u64::try_from(timeout).ok().map(|timeout| timeout * 1_000_000)
}

impl Process {
    /// A `timespec`, or none for a null pointer.
    pub(super) fn read_timeout(&mut self, address: u64) -> Answer<Option<u64>> {
        if address == 0 { Ok(None) } else { join(self.memory.read_words(address)?, NANOSECONDS).map(Some) }
    }

    fn source(&self, clock: i32) -> Answer<Source> {
        const PER_THREAD: i32 = 4;
        // A negative id holds the complement of a process's or thread's.
        let owner = !(clock >> 3) as u32;
        match clock {
            0 | 5 | 8 | 11 => Ok(Source::TimeOfDay),
            1 | 4 | 6 | 7 | 9 => Ok(Source::Uptime),
            2 => Ok(Source::ProcessCpu),
            3 => Ok(Source::ThreadCpu(self.threads.current)),
            ..0 if clock & PER_THREAD == 0 => Ok(Source::ProcessCpu),
            ..0 if owner == 0 => Ok(Source::ThreadCpu(self.threads.current)),
            ..0 if self.threads.all.contains_key(&owner) => Ok(Source::ThreadCpu(owner)),
            _ => Err(EINVAL),
        }
    }

    pub(super) fn clock_gettime(&mut self, clock: i32, result: u64) -> Answer {
        self.memory.write_words(result, &timespec(self.read_clock(self.source(clock)?))).and(Ok(0))
    }

    pub(super) fn clock_getres(&mut self, clock: i32, result: u64) -> Answer {
        self.source(clock)?;
        self.memory.write_words_if_wanted(result, &timespec(1)).and(Ok(0))
    }

    pub(super) fn gettimeofday(&mut self, result: u64, zone: u64) -> Answer {
        self.memory.write_words_if_wanted(zone, &[0])?;
        self.memory.write_words_if_wanted(result, &timeval(self.read_clock(Source::TimeOfDay))).and(Ok(0))
    }

    pub(super) fn times(&mut self, result: u64) -> Answer {
        const TICK: u64 = SECOND / 100;
        let usage = self.usage(None, self.threads.cpu_time);
        self.memory.write_words_if_wanted(result, &[usage.user_time / TICK, usage.system_time / TICK, 0, 0])?;
        Ok(self.read_clock(Source::Uptime) / TICK)
    }

    pub(super) fn clock_nanosleep(&mut self, clock: i32, flags: u32, request: u64, remainder: u64) -> Answer {
        let source = self.source(clock)?;
        require(matches!(source, Source::TimeOfDay | Source::Uptime), EINVAL)?;
        let absolute = flags & TIMER_ABSTIME != 0;
        let time = join(self.memory.read_words(request)?, NANOSECONDS)?;
        let deadline = self.deadline(Some(if absolute { time.saturating_sub(self.read_clock(source)) } else { time }));
        if self.has_passed(deadline) {
            return Ok(0);
        }
        let outcome = self.block(Awaited::Time, deadline, EINTR);
        if let (EINTR, false, Some(deadline)) = (outcome, absolute, deadline) {
            self.memory.write_words_if_wanted(remainder, &timespec(deadline - self.clock.now()))?;
        }
        Err(outcome)
    }

    /// Writes a timer's interval and the time that it has left.
    fn get_timer(&mut self, id: TimerId, result: u64, unit: u64) -> Answer {
        let timer = self.timers.get(&id).ok_or(EINVAL)?;
        let left = timer.expiry.map_or(0, |expiry| expiry.saturating_sub(self.read_clock(timer.source)).max(unit));
        let setting = [split(timer.interval, unit), split(left, unit)];
        self.memory.write_words_if_wanted(result, setting.as_flattened()).and(Ok(0))
    }

    fn set_timer(&mut self, id: TimerId, flags: u32, new: u64, old: u64, unit: u64) -> Answer {
        let [a, b, c, d] = self.memory.read_words(new)?;
        let (interval, first) = (join([a, b], unit)?, join([c, d], unit)?);
        self.get_timer(id, old, unit)?;
        let origin = if flags & TIMER_ABSTIME == 0 { self.read_clock(self.timers[&id].source) } else { 0 };
        let expiry = (first != 0).then_some(origin.saturating_add(first));
        self.timers.entry(id).and_modify(|timer| (timer.expiry, timer.interval) = (expiry, interval));
        Ok(0)
    }

    fn interval_timer(&mut self, which: u32) -> Answer<TimerId> {
        let kinds = [(Source::Uptime, SIGALRM), (Source::ProcessCpu, SIGVTALRM), (Source::ProcessCpu, SIGPROF)];
        let &(source, number) = kinds.get(which as usize).ok_or(EINVAL)?;
        let signal = Signal { number, code: SI_KERNEL, details: [0; 2] };
        self.timers.entry(TimerId::Interval(which)).or_insert(Timer::new(source, Some((signal, None))));
        Ok(TimerId::Interval(which))
    }

    pub(super) fn getitimer(&mut self, which: u32, result: u64) -> Answer {
        let id = self.interval_timer(which)?;
        self.get_timer(id, result, MICROSECONDS)
    }

    pub(super) fn setitimer(&mut self, which: u32, new: u64, old: u64) -> Answer {
        let id = self.interval_timer(which)?;
        self.set_timer(id, 0, new, old, MICROSECONDS)
    }

    pub(super) fn timer_create(&mut self, clock: i32, event: u64, result: u64) -> Answer {
        let source = self.source(clock)?;
        let id = (0..MOST_POSIX_TIMERS).find(|&id| !self.timers.contains_key(&TimerId::Posix(id))).ok_or(EAGAIN)?;
        let [value, number_and_kind, thread] =
            if event == 0 { [id.into(), SIGALRM.into(), 0] } else { self.memory.read_words(event)? };
        let kind = (number_and_kind >> 32) as u32;
        let mut signal = None;
        if kind != SIGEV_NONE {
            let number = signal_number(number_and_kind as u32)?;
            let thread = (kind == SIGEV_THREAD_ID).then_some(thread as u32);
            signal = Some((Signal { number, code: SI_TIMER, details: [id.into(), value] }, thread));
        }
        self.memory.write_u32(result, id)?;
        self.timers.insert(TimerId::Posix(id), Timer::new(source, signal));
        Ok(0)
    }

    pub(super) fn timer_gettime(&mut self, id: u32, result: u64) -> Answer {
        self.get_timer(TimerId::Posix(id), result, NANOSECONDS)
    }

    pub(super) fn timer_settime(&mut self, id: u32, flags: u32, new: u64, old: u64) -> Answer {
        self.set_timer(TimerId::Posix(id), flags, new, old, NANOSECONDS)
    }

    pub(super) fn timer_getoverrun(&mut self, id: u32) -> Answer {
        Ok(self.timers.get(&TimerId::Posix(id)).ok_or(EINVAL)?.overruns.min(i32::MAX as u64))
    }

    pub(super) fn timer_delete(&mut self, id: u32) -> Answer {
        self.timers.remove(&TimerId::Posix(id)).ok_or(EINVAL).and(Ok(0))
    }

    pub(super) fn timerfd_create(&mut self, clock: i32, flags: u32) -> Answer {
        require(flags & !CREATION_FLAGS == 0, EINVAL)?;
        let timer = Timer::new(self.source(clock)?, None);
        let descriptor = self.files.add(Kind::Counter { count: 0, semaphore: false, changes: 0 }, flags)?;
        self.timers.insert(TimerId::File(self.files.id(descriptor)?), timer);
        Ok(descriptor)
    }

    pub(super) fn timerfd_gettime(&mut self, descriptor: u64, result: u64) -> Answer {
        self.get_timer(TimerId::File(self.files.id(descriptor)?), result, NANOSECONDS)
    }

    pub(super) fn timerfd_settime(&mut self, descriptor: u64, flags: u32, new: u64, old: u64) -> Answer {
        self.set_timer(TimerId::File(self.files.id(descriptor)?), flags, new, old, NANOSECONDS)?;
        if let Kind::Counter { count, .. } = &mut self.files.get(descriptor)?.kind {
            *count = 0;
        }
        Ok(0)
    }
}
