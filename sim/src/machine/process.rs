//! Joins a Linux program's emulated kernel to the cores.

use super::debts::{Caller, Debt};
use super::{Activity, End, Guest, Machine};
use crate::devices::Privilege;
use crate::emulated_kernel::{Context, Ending, PID, Process};
use pmusim_isa::{Exception, ExceptionKind, Maintenance, SysReg};
use pmusim_model::Entry;

const CNTKCTL_EL1: SysReg = SysReg::new(3, 0, 14, 1, 0);
const USER_READS_VIRTUAL_COUNTER: u64 = 1 << 1;

impl Machine {
    pub fn runs_process(&self) -> bool {
        matches!(self.guest, Guest::Process(_))
    }

    pub(super) fn prepare_for_process(&mut self) {
        let kernel = Privilege { el: 1, secure: false, secure_timer: false };
        for index in 0..self.cores.len() {
            (self.cores[index].activity, self.cores[index].pid) = (Activity::NoThread, PID);
            self.open_pmu_to_user(index);
            let allowed = self.devices.write_timer(index, CNTKCTL_EL1, USER_READS_VIRTUAL_COUNTER, kernel, 0);
            debug_assert!(allowed.is_ok());
        }
        self.enter_kernel(0, None, |_, _| None);
    }

    pub(super) fn process_deadline(&self) -> Option<u64> {
        match &self.guest {
            Guest::Process(process) => process.next_deadline(),
            Guest::System { .. } => None,
        }
    }

    pub(super) fn schedule_process(&mut self, now: u64) {
        if self.process_deadline().is_some_and(|deadline| deadline <= now) {
            self.enter_kernel(now, None, Process::schedule);
        }
    }

    /// Whether there is an emulated kernel, which has now dealt with the exception.
    pub(super) fn process_handles(&mut self, exception: Exception) -> bool {
        if !self.runs_process() {
            return false;
        }
        let is_call = matches!(exception.kind, ExceptionKind::SupervisorCall(_));
        let (core, pc, sp) = (self.turn.core, self.cpu().pc.wrapping_sub(if is_call { 4 } else { 0 }), self.cpu().sp());
        if self.timed {
            self.announce();
            self.cluster.take_exception(core, pc, Entry::Synchronous, sp, &mut self.records);
        }
        let caller = Some((core, Caller { thread: self.core().thread, pc, sp }));
        self.enter_kernel(self.now(), caller, |process, context| process.handle_exception(core, exception, context));
        true
    }

    pub(super) fn has_thread(&self, index: usize) -> bool {
        matches!(&self.guest, Guest::Process(process) if process.thread_on(index).is_some())
    }

    fn enter_kernel(
        &mut self,
        now: u64,
        caller: Option<(usize, Caller)>,
        work: impl FnOnce(&mut Process, &mut Context) -> Option<Ending>,
    ) {
        let Guest::Process(process) = &mut self.guest else { return };
        let cores = 0..self.cores.len();
        let before: Vec<_> = cores.clone().map(|index| process.thread_on(index)).collect();
        process.prepare_entry(&self.board, self.instructions);
        let mut context =
            Context { cpus: &mut self.cpus, now, clock_hz: self.board.clock.0, streams: &mut self.streams };
        let ending = work(process, &mut context);
        let bill = caller.and_then(|(core, caller)| process.bill_caller(core, before[core]?, caller.pc));
        let mut requests = std::mem::take(&mut process.requests);
        let threads: Vec<_> =
            cores.map(|index| (process.thread_on(index), process.bill_core(index, before[index]))).collect();

        requests.notes.into_iter().for_each(|note| self.note(note));
        self.warnings.append(&mut requests.warnings);
        for what in requests.invalidations {
            self.cluster.maintain(self.turn.core, Maintenance::Tlb { what, broadcast: true });
        }
        self.code.discard_stale(&self.ram);
        // A thread that the call has woken starts once the call is over.
        let mut ready = now;
        if let Some(((core, caller), bill)) = caller.zip(bill) {
            self.owe(core, Debt { cycles: bill.cycles, caller: Some(caller) });
            ready = self.solvent_at(core);
        }
        for (index, (thread, bill)) in threads.into_iter().enumerate() {
            self.cores[index].parked_in = None;
            if let Some(thread) = thread {
                self.wake(index, now);
                self.cores[index].thread = thread;
                if before[index].is_none() {
                    self.owe(index, Debt { cycles: ready.saturating_sub(self.solvent_at(index)), caller: None });
                }
            }
            if let Some(bill) = bill.filter(|_| ending.is_none()) {
                let caller = Caller { thread: self.cores[index].thread, pc: bill.pc, sp: self.cpus[index].sp() };
                self.owe(index, Debt { cycles: bill.cycles, caller: Some(caller) });
            }
            if thread.is_none() && self.cores[index].debts.is_empty() {
                self.cores[index].activity = Activity::NoThread;
            }
        }
        self.ask_attention();
        let Some(ending) = ending else { return };
        while caller.is_some() && !self.core().debts.is_empty() {
            self.pay_debt(u64::MAX);
        }
        let message = ending.explain(&|pc| self.modules.describe(PID, pc));
        self.finish(match ending {
            Ending::Exited(status) => End::Exited(status),
            Ending::Killed { signal, .. } => End::Killed { signal, message },
            Ending::Deadlocked(_) => End::Fault(message),
        });
    }
}
