//! What firmware and a debug probe would do: power cores up and down, and serve semihosting.

use super::{Activity, End, Guest, Machine};
use crate::board::Conduit;
use crate::boot::{Caller, Entry, PsciAction, SemihostingAction};
use crate::booted_kernel::Tracker;
use crate::devices::Request;
use pmusim_isa::{Exception, ExceptionKind, Sys};

const SEMIHOSTING_WORD: u32 = 0xd45e_0000;

impl Machine {
    /// An `svc`, `hvc` or `smc` has retired.
    pub(super) fn call(&mut self, exception: Exception) {
        if self.process_handles(exception) {
            return;
        }
        let conduit = match exception.kind {
            ExceptionKind::HypervisorCall(_) => Some(Conduit::Hvc),
            ExceptionKind::MonitorCall(_) => Some(Conduit::Smc),
            _ => {
                self.track(Tracker::system_call);
                None
            }
        };
        match &self.guest {
            Guest::System { psci: Some(psci), .. } if Some(psci.conduit) == conduit => {
                let arguments = [0, 1, 2, 3].map(|number| self.cpu().x(number));
                let action = psci.call(arguments, &|index| self.cores[index].activity != Activity::Off);
                self.obey_psci(action);
            }
            _ => self.take_synchronous(exception, self.cpu().pc.wrapping_sub(4)),
        }
    }

    fn obey_psci(&mut self, action: PsciAction) {
        self.cpu_mut().set_x(0, if let PsciAction::Return(result) = action { result } else { 0 });
        match action {
            PsciAction::Return(_) => {}
            PsciAction::StartCore(index, entry) => self.start_core(index, entry),
            PsciAction::Standby => self.suspend(Activity::WaitingForInterrupt),
            PsciAction::PowerDown(entry) => {
                self.core_mut().entry = entry;
                self.power_down(self.turn.core, Activity::Suspended);
            }
            PsciAction::CoreOff => self.power_down(self.turn.core, Activity::Off),
            PsciAction::SystemOff => self.finish(End::Exited(0)),
            PsciAction::SystemReset => self.reset_system(),
        }
    }

    pub(super) fn obey_device(&mut self, request: Request) {
        let is_off = |index: usize| self.cores.get(index).map(|core| core.activity == Activity::Off);
        match request {
            Request::SystemReset => self.reset_system(),
            Request::StartCore { core, pc } if is_off(core) == Some(true) => {
                self.start_core(core, Entry::new(3, true).at(pc, 0))
            }
            Request::StopCore(core) if is_off(core) == Some(false) => self.power_down(core, Activity::Off),
            Request::StartCore { .. } | Request::StopCore(_) => {}
        }
    }

    pub(super) fn start_core(&mut self, index: usize, entry: Entry) {
        self.cores[index].entry = entry;
        self.wake(index, self.now());
    }

    fn power_down(&mut self, index: usize, activity: Activity) {
        let now = self.now();
        self.wake(index, now);
        self.lose_pmu(index);
        self.cluster.power_down(index);
        if activity == Activity::Off {
            self.devices.reset_timers(index, now);
        }
        self.cores[index].activity = activity;
        self.turn.at_boundary |= index == self.turn.core;
        self.ask_attention();
    }

    pub(super) fn power_up(&mut self, index: usize) {
        let (core, cpu) = (&mut self.cores[index], &mut self.cpus[index]);
        core.entry.start(cpu);
        (core.parked_in, core.exceptions.unfinished_fault) = (None, None);
        cpu.write(Sys::CPUACTLR_EL1, self.board.timing.cpuactlr);
        self.cluster.set_cpuactlr(index, self.board.timing.cpuactlr);
        self.update_pmu_context(index);
    }

    pub(super) fn semihost(&mut self) {
        let nanoseconds = self.devices.clock().ticks(self.now(), 1_000_000_000);
        let cpu = &mut self.cpus[self.turn.core];
        let Guest::System { semihosting, .. } = &mut self.guest else {
            cpu.pc = cpu.pc.wrapping_sub(4);
            let undefined = cpu.route(ExceptionKind::Undefined { word: SEMIHOSTING_WORD });
            return self.raise(undefined);
        };
        let action = semihosting.call(&mut Caller { cpu, console: self.devices.console(), nanoseconds });
        self.warnings.extend(semihosting.warning.take());
        match action {
            SemihostingAction::Return(result) => cpu.set_x(0, result),
            SemihostingAction::Exit(status) => self.finish(End::Exited(status)),
        }
    }
}
