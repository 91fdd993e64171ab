//! Timers. One whose next expiry could change nothing stands still, and its overruns are worked out when asked for.

use super::Process;
use super::clock::ClockId;
use super::files::{FileId, FileKind};
use super::signals::{SI_KERNEL, SI_TIMER, SIGALRM, SIGCONT, SIGKILL, SIGPROF, SIGVTALRM, SIGXCPU, Signal, bit};
use crate::checkpoint::{StoredAs, stored, stored_as};
use std::collections::{BTreeMap, BTreeSet};

/// Shorter periods are batched into overruns, so that a guest cannot stall its own clock.
const SHORTEST_WAIT: u64 = 1000;
const WALL_CLOCKS: [ClockId; 2] = [ClockId::TimeOfDay, ClockId::Uptime];
const PROCESS_CLOCKS: [ClockId; 2] = [ClockId::ProcessCpu, ClockId::ProcessUser];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimerId {
    /// `ITIMER_REAL`, `ITIMER_VIRTUAL` or `ITIMER_PROF`.
    Interval(u32),
    Posix(u32),
    File(FileId),
    /// The two halves of `RLIMIT_CPU`.
    HardCpuLimit,
    SoftCpuLimit,
}

stored_as!(enum TimerId => stored::TimerId { Interval(which), Posix(id), File(file), HardCpuLimit, SoftCpuLimit });

pub const ITIMER_REAL: TimerId = TimerId::Interval(0);

/// The timers of which a process has one each, with their clocks and signals.
const BUILT_IN: [(TimerId, ClockId, u8); 5] = [
    (ITIMER_REAL, ClockId::Uptime, SIGALRM),
    (TimerId::Interval(1), ClockId::ProcessUser, SIGVTALRM),
    (TimerId::Interval(2), ClockId::ProcessCpu, SIGPROF),
    (TimerId::HardCpuLimit, ClockId::ProcessCpu, SIGKILL),
    (TimerId::SoftCpuLimit, ClockId::ProcessCpu, SIGXCPU),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TimerState {
    Running,
    /// It goes on once the program has taken its signal or read its count.
    Expired,
    /// Its signal was ignored. It goes on once that may have changed.
    Unheard,
}

stored_as!(enum TimerState => stored::TimerState { Running, Expired, Unheard });

#[derive(Clone, Debug)]
pub struct ProcessTimer {
    pub source: ClockId,
    /// As `source` will read then. For a timer that stands still, the expiry at which it stopped.
    expiry: Option<u64>,
    pub interval: u64,
    /// What it sends, and to which thread if not to the process.
    signal: Option<(Signal, Option<u32>)>,
    /// Those of the signal that was taken last.
    pub overruns: u64,
    state: TimerState,
    /// A POSIX timer has at most one signal pending.
    is_pending: bool,
}

stored_as!(struct ProcessTimer => stored::ProcessTimer {
    source, expiry, interval, signal, overruns, state, is_pending,
});

impl ProcessTimer {
    pub fn new(source: ClockId, signal: Option<(Signal, Option<u32>)>) -> ProcessTimer {
        ProcessTimer {
            source,
            expiry: None,
            interval: 0,
            signal,
            overruns: 0,
            state: TimerState::Running,
            is_pending: false,
        }
    }

    /// Runs on from the first expiry after `now`, and returns how many it passed without a word.
    fn restart(&mut self, now: u64) -> u64 {
        let Some(expiry) = self.expiry.filter(|_| self.state != TimerState::Running) else { return 0 };
        let missed = now.saturating_sub(expiry) / self.interval.max(1);
        self.expiry = Some(expiry.saturating_add(missed.saturating_add(1).saturating_mul(self.interval)));
        self.state = TimerState::Running;
        missed
    }

    /// When it must be looked at. A POSIX timer without a signal is only ever read.
    fn due(&self, id: TimerId) -> Option<u64> {
        self.expiry
            .filter(|_| self.state == TimerState::Running && (self.signal.is_some() || matches!(id, TimerId::File(_))))
    }

    fn unheard_signal(&self) -> Option<u8> {
        self.signal.filter(|_| self.state == TimerState::Unheard).map(|(signal, _)| signal.number)
    }
}

#[derive(Default)]
pub struct ProcessTimers {
    all: BTreeMap<TimerId, ProcessTimer>,
    running: BTreeSet<(ClockId, u64, TimerId)>,
    /// By signal.
    unheard: BTreeMap<u8, BTreeSet<TimerId>>,
}

impl StoredAs<BTreeMap<stored::TimerId, stored::ProcessTimer>> for ProcessTimers {
    fn to_stored(&self) -> BTreeMap<stored::TimerId, stored::ProcessTimer> {
        self.all.to_stored()
    }

    fn from_stored(stored: BTreeMap<stored::TimerId, stored::ProcessTimer>) -> anyhow::Result<ProcessTimers> {
        let mut timers = ProcessTimers::default();
        BTreeMap::from_stored(stored)?.into_iter().for_each(|(id, timer)| timers.insert(id, timer));
        Ok(timers)
    }
}

impl ProcessTimers {
    pub fn get(&self, id: TimerId) -> Option<&ProcessTimer> {
        self.all.get(&id)
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn insert(&mut self, id: TimerId, timer: ProcessTimer) {
        self.running.extend(timer.due(id).map(|expiry| (timer.source, expiry, id)));
        if let Some(number) = timer.unheard_signal() {
            self.unheard.entry(number).or_default().insert(id);
        }
        self.all.insert(id, timer);
    }

    pub fn remove(&mut self, id: TimerId) -> Option<ProcessTimer> {
        let timer = self.all.remove(&id)?;
        if let Some(expiry) = timer.due(id) {
            self.running.remove(&(timer.source, expiry, id));
        }
        if let Some(unheard) = timer.unheard_signal().and_then(|number| self.unheard.get_mut(&number)) {
            unheard.remove(&id);
        }
        Some(timer)
    }

    fn update<T>(&mut self, id: TimerId, change: impl FnOnce(&mut ProcessTimer) -> T) -> Option<T> {
        let mut timer = self.remove(id)?;
        let result = change(&mut timer);
        self.insert(id, timer);
        Some(result)
    }

    /// Makes one of the process's own timers at its first use.
    pub fn built_in(&mut self, id: TimerId) -> Option<TimerId> {
        let &(_, source, number) = BUILT_IN.iter().find(|(known, ..)| *known == id)?;
        let signal = Signal { number, code: SI_KERNEL, details: [0; 2] };
        self.all.entry(id).or_insert(ProcessTimer::new(source, Some((signal, None))));
        Some(id)
    }

    pub fn next_posix_id(&self) -> u32 {
        match self.all.range(..=TimerId::Posix(u32::MAX)).next_back() {
            Some((&TimerId::Posix(last), _)) => last + 1,
            _ => 0,
        }
    }

    pub fn set(&mut self, id: TimerId, expiry: Option<u64>, interval: u64) {
        self.update(id, |timer| {
            (timer.expiry, timer.interval, timer.overruns, timer.state) = (expiry, interval, 0, TimerState::Running);
        });
    }

    /// Soonest first.
    fn running_on(&self, source: ClockId) -> impl Iterator<Item = (u64, TimerId)> {
        let from_first = self.running.range((source, 0, ITIMER_REAL)..);
        from_first.take_while(move |&&(other, ..)| other == source).map(|&(_, expiry, id)| (expiry, id))
    }
}

impl Process {
    /// Until its next expiry, which is at least `least` away; 0 if there will be none.
    pub(super) fn time_left(&self, id: TimerId, least: u64) -> u64 {
        let Some((timer, expiry)) = self.timers.get(id).and_then(|timer| Some((timer, timer.expiry?))) else {
            return 0;
        };
        let now = self.read_clock(timer.source);
        if timer.due(id).is_some() || expiry > now {
            expiry.saturating_sub(now).max(least)
        } else if id == ITIMER_REAL {
            // Linux shows it as stopped until its signal is taken.
            0
        } else {
            (now - expiry).checked_rem(timer.interval).map_or(0, |passed| (timer.interval - passed).max(least))
        }
    }

    /// The clocks that advance now, with their speeds.
    fn moving_clocks(&self) -> impl Iterator<Item = (ClockId, u64)> {
        let speed = self.threads.running().count() as u64;
        let process = PROCESS_CLOCKS.into_iter().filter(move |_| speed > 0).map(move |source| (source, speed));
        let steady = WALL_CLOCKS.into_iter().chain(self.threads.running().map(ClockId::ThreadCpu));
        steady.map(|source| (source, 1)).chain(process)
    }

    /// The time since the start before which no timer can expire.
    pub(super) fn next_timer(&self) -> Option<u64> {
        let left = |(source, speed)| {
            Some(self.timers.running_on(source).next()?.0.saturating_sub(self.read_clock(source)) / speed)
        };
        let soonest: u64 = self.moving_clocks().filter_map(left).min()?;
        Some(self.clock.now().saturating_add(soonest.max(SHORTEST_WAIT)))
    }

    /// For a process in which no thread runs, whose masks and handlers therefore stay as they are.
    pub(super) fn a_timer_can_wake_a_thread(&self) -> bool {
        let mut running = WALL_CLOCKS.into_iter().flat_map(|source| self.timers.running_on(source));
        running.any(|(_, id)| match (id, self.timers.all[&id].signal) {
            (_, Some((signal, _))) if self.signals.stopped => matches!(signal.number, SIGCONT | SIGKILL),
            (_, Some((signal, thread))) => self.would_be_taken(signal.number, thread),
            (TimerId::File(file), _) => !self.signals.stopped && self.is_awaited(file),
            _ => false,
        })
    }

    pub(super) fn fire_timers(&mut self) {
        for file in std::mem::take(&mut self.files.closed_timers) {
            self.timers.remove(TimerId::File(file));
        }
        if self.timers.running.is_empty() {
            return;
        }
        // The thread that entered the kernel may have left its core since.
        let just_stopped = PROCESS_CLOCKS.into_iter().chain([ClockId::ThreadCpu(self.threads.current)]);
        for source in self.moving_clocks().map(|(source, _)| source).chain(just_stopped).collect::<Vec<_>>() {
            let now = self.read_clock(source);
            let expired = self.timers.running_on(source).take_while(|&(expiry, _)| expiry <= now);
            for (_, id) in expired.collect::<Vec<_>>() {
                self.fire(id);
            }
        }
    }

    fn fire(&mut self, id: TimerId) {
        let Some(mut timer) = self.timers.remove(id) else { return };
        let mut state = TimerState::Expired;
        if let Some((signal, thread)) = timer.signal.filter(|_| !timer.is_pending) {
            let is_kept = self.send(signal, thread) == Ok(true);
            timer.is_pending = is_kept && matches!(id, TimerId::Posix(_));
            // On Linux a SIGALRM that is never queued stops the real-time interval timer for good.
            if !is_kept && (id != ITIMER_REAL || self.is_blocked(SIGALRM, None)) {
                state = TimerState::Unheard;
            }
        }
        if let TimerId::File(file) = id {
            self.add_expiries(file, 1);
        }
        let profiled = timer.signal.filter(|(_, thread)| thread.is_none() && PROCESS_CLOCKS.contains(&timer.source));
        let tick = timer.expiry.unwrap_or(0) / timer.interval.max(1);
        (timer.expiry, timer.state) =
            if timer.interval == 0 { (None, TimerState::Running) } else { (timer.expiry, state) };
        self.timers.insert(id, timer);
        if let Some((signal, _)) = profiled {
            self.interrupt_a_running_thread(signal.number, tick);
        }
    }

    /// A profiler's signal goes to the threads that spend the time, in turn.
    fn interrupt_a_running_thread(&mut self, number: u8, turn: u64) {
        let listens = |id: &u32| self.threads.all[id].blocked_signals & bit(number) == 0;
        let running: Vec<u32> = self.threads.running().filter(listens).collect();
        if let Some(index) = turn.checked_rem(running.len() as u64) {
            self.threads.current = running[index as usize];
            self.deliver_signals();
            self.note_signal_mask(self.threads.current);
        }
    }

    fn add_expiries(&mut self, file: FileId, expiries: u64) {
        if let Some(FileKind::Counter { count, changes, .. }) =
            self.files.open.get_mut(&file).map(|file| &mut file.kind)
        {
            (*count, *changes) = (count.saturating_add(expiries), *changes + 1);
            self.files.note_change(file);
        }
    }

    fn restart_timer(&mut self, id: TimerId) -> u64 {
        let Some(now) = self.timers.get(id).map(|timer| self.read_clock(timer.source)) else { return 0 };
        self.timers.update(id, |timer| timer.restart(now)).unwrap_or(0)
    }

    /// Brings a timerfd's count up to date.
    pub(super) fn before_timer_is_read(&mut self, file: FileId) {
        let missed = self.restart_timer(TimerId::File(file));
        if missed > 0 {
            self.add_expiries(file, missed);
        }
    }

    /// Restarts the timers that waited for `signal` to leave its queue, and fills in its overruns.
    pub(super) fn after_signal_is_taken(&mut self, mut signal: Signal) -> Signal {
        if let Some(&(id, ..)) = BUILT_IN.iter().find(|&&(.., number)| number == signal.number) {
            self.restart_timer(id);
        }
        let id = TimerId::Posix(signal.details[0] as u32);
        let is_its_own = |timer: &ProcessTimer| timer.is_pending && timer.signal.is_some_and(|(own, _)| own == signal);
        if signal.code == SI_TIMER && self.timers.get(id).is_some_and(is_its_own) {
            let overruns = self.restart_timer(id).min(i32::MAX as u64);
            self.timers.update(id, |timer| (timer.overruns, timer.is_pending) = (overruns, false));
            signal.details[0] |= overruns << 32;
        }
        signal
    }

    /// `signals` may no longer be thrown away when they are sent.
    pub(super) fn restart_unheard_timers(&mut self, signals: u64) {
        let concerned = self.timers.unheard.iter().filter(|&(&number, _)| bit(number) & signals != 0);
        for id in concerned.flat_map(|(_, timers)| timers).copied().collect::<Vec<_>>() {
            self.restart_timer(id);
        }
    }
}
