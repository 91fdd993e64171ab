//! Does what a guest's firmware or kernel, or a device, asks of the machine.

use super::debts::{Debt, KernelCaller};
use super::guest::{Dispatch, Guest, GuestRequest, Scene};
use super::{Activity, Machine};
use crate::boot::StartState;
use crate::devices::DeviceRequest;
use pmusim_db::{Note, ThreadChange, ThreadNote};
use pmusim_isa::Remedy;
use pmusim_model::Cycle;

impl Machine {
    /// Lets the guest act on the current core, and then does what it has asked.
    #[inline]
    pub(super) fn with_guest<T>(&mut self, act: impl FnOnce(&mut dyn Guest, &mut Scene) -> T) -> T {
        let mut scene = Scene {
            current: self.current(),
            now: self.now(),
            instructions: self.engine.instructions(),
            follows_threads: self.follows_threads(),
            board: &self.board,
            cores: &mut self.cores,
            devices: &mut self.devices,
            modules: &self.modules,
            totals: &mut |core| self.engine.totals(core),
            requests: Vec::new(),
        };
        let result = act(&mut *self.guest, &mut scene);
        scene.requests.into_iter().for_each(|request| self.obey(request));
        result
    }

    pub(super) fn obey(&mut self, request: GuestRequest) {
        let (current, now) = (self.current(), self.now());
        match request {
            GuestRequest::Note(note) => self.note(note),
            GuestRequest::MapFile(note) => self.map_file(note),
            GuestRequest::News(news) => self.news.push(news),
            GuestRequest::Warning(warning) => self.warnings.push(warning),
            GuestRequest::Symptom(symptom) => {
                self.doctor.note(self.core().occasion(now, self.cpu().next_pc()), symptom)
            }
            GuestRequest::SwitchTask { pid, thread } => {
                // The kernel has finished with the exceptions that it was serving, though it has not returned.
                let core = &mut self.cores[current];
                (core.pid, core.thread) = (pid, thread);
                core.evidence.forget_fault();
                let finished = core.interrupts.close(current, Some(now));
                self.note_handlers(finished);
            }
            GuestRequest::ChangeThread(pid, thread, change) => self.change_thread((pid, thread), now, change),
            GuestRequest::StartCore(index, start) => self.start_core(index, start),
            GuestRequest::Standby => self.suspend(Activity::WaitingForInterrupt),
            GuestRequest::Suspend(start) => {
                self.cores[current].start = start;
                self.power_down(current, Activity::Suspended);
            }
            GuestRequest::CoreOff => self.power_down(current, Activity::Off),
            GuestRequest::Reset => self.finish(self.guest.ending_at_reset()),
            GuestRequest::InvalidateTlbs(what) => self.engine.invalidate_tlbs(current, what),
            GuestRequest::Dispatch(dispatch) => self.dispatch(dispatch),
            GuestRequest::End(ending) => self.finish(ending),
        }
    }

    pub(super) fn obey_device(&mut self, request: DeviceRequest) {
        let is_off = |index: usize| self.cores.get(index).map(|core| core.activity == Activity::Off);
        match request {
            DeviceRequest::SystemReset => self.obey(GuestRequest::Reset),
            DeviceRequest::StartCore { core, pc } if is_off(core) == Some(true) => {
                self.start_core(core, StartState::new(3, true).at(pc.0, 0))
            }
            DeviceRequest::StopCore(core) if is_off(core) == Some(false) => self.power_down(core, Activity::Off),
            DeviceRequest::FlushTranslations => self.cores.iter_mut().for_each(|core| core.cpu.flush_translations()),
            DeviceRequest::WarnOfNullStore(address) => {
                let place = self.modules.describe(self.core().pid, self.cpu().previous_pc());
                let bank = self.board.flash.iter().find(|(_, bank)| bank.base.0 == 0).map_or("", |(name, _)| name);
                self.warnings.push(format!(
                    "{place} wrote address {address:#x}, which flash ignores; a null pointer faults with --set flash.{bank}=none"
                ));
            }
            DeviceRequest::StartCore { .. } | DeviceRequest::StopCore(_) => {}
        }
    }

    pub(super) fn follows_threads(&self) -> bool {
        self.cores.iter().any(|core| core.recording.has_begun())
    }

    fn change_thread(&mut self, (pid, thread): (u32, u32), cycle: Cycle, change: ThreadChange) {
        if self.follows_threads() || change == ThreadChange::Ends {
            self.note(Note::ThreadChanged(ThreadNote { pid, thread, cycle, is_recorded: self.is_recording(), change }));
        }
    }

    fn start_core(&mut self, index: usize, start: StartState) {
        self.cores[index].start = start;
        self.wake(index, self.now());
    }

    fn power_down(&mut self, index: usize, activity: Activity) {
        let now = self.now();
        self.wake(index, now);
        self.lose_pmu(index);
        // Its TLBs go too.
        self.doctor.drop_doubts(
            |remedy| matches!(remedy, Remedy::InvalidateTranslation { core, .. } if usize::from(core) == index),
        );
        self.engine.power_down(index);
        if activity == Activity::Off {
            self.devices.reset_timers(index, now);
        }
        self.devices.power_down_interface(index, activity == Activity::Suspended, now);
        self.cores[index].activity = activity;
        self.scheduler.ask_attention();
    }

    fn dispatch(&mut self, Dispatch { now, callers_debt, assignments, previous, changes, is_last }: Dispatch) {
        self.engine.discard_stale_code(&self.ram);
        let solvent_at =
            |machine: &Machine, index: usize| machine.engine.cycle(index) + machine.cores[index].debts.total();
        // A thread that the call has woken starts once the call is over.
        let ready = callers_debt.map_or(now, |debt| {
            self.core_mut().debts.owe(debt);
            solvent_at(self, self.current())
        });
        for &(pid, thread, change) in &changes {
            let is_call = matches!(change, ThreadChange::Calls { .. });
            self.change_thread((pid, thread), if is_call { now } else { ready }, change);
        }
        // A thread may go from one core to another.
        for (index, (assignment, &previous)) in assignments.iter().zip(&previous).enumerate() {
            let task = (self.cores[index].pid, self.cores[index].thread);
            let is_kept = previous.is_none() || previous == assignment.as_ref().map(|next| next.thread);
            if !is_kept && !changes.contains(&(task.0, task.1, ThreadChange::Ends)) {
                self.change_thread(task, solvent_at(self, index), ThreadChange::LeavesCore);
            }
        }
        for (index, (assignment, previous)) in assignments.into_iter().zip(previous).enumerate() {
            self.cores[index].evidence.unpark();
            let Some(assignment) = assignment else {
                if self.cores[index].debts.is_empty() {
                    self.cores[index].activity = Activity::NoThread;
                }
                continue;
            };
            self.wake(index, now);
            let sleep = previous.is_none().then(|| Debt { cycles: ready.since(solvent_at(self, index)), caller: None });
            let core = &mut self.cores[index];
            (core.pid, core.thread) = (assignment.pid, assignment.thread);
            let work = assignment.charge.filter(|_| !is_last).map(|(cycles, pc)| Debt {
                cycles,
                caller: Some(KernelCaller { pid: core.pid, thread: core.thread, pc, sp: core.cpu.sp() }),
            });
            let is_news = previous != Some(core.thread) || changes.iter().any(|&(_, id, _)| id == core.thread);
            for (debt, change) in [(sleep, ThreadChange::Runs), (work, ThreadChange::Returns)] {
                debt.into_iter().for_each(|debt| self.cores[index].debts.owe(debt));
                if is_news {
                    self.change_thread((assignment.pid, assignment.thread), solvent_at(self, index), change);
                }
            }
        }
        self.scheduler.ask_attention();
        while is_last && callers_debt.is_some() && !self.core().debts.is_empty() {
            self.pay_debt(Cycle::NEVER);
        }
    }
}
