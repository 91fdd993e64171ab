//! Finishes what a block left undone, once the model has caught up with it.

use super::{Activity, Machine, Pause, Watch};
use crate::boot::advice_for_address;
use crate::devices::{Access, Privilege, Refusal};
use pmusim_isa::{DeviceAccess, Exception, Maintenance, RegisterAccess, Stop, Sys, SysReg};
use pmusim_model::{Deferred, Event};

impl Machine {
    pub(super) fn finish_stop(&mut self, block: u32, mut retired: usize, watch: &Watch) -> Option<Pause> {
        let mut stop = self.cpu_mut().take_stop();
        match stop {
            Stop::External(access) => {
                if let Err(exception) = self.check_external(access) {
                    self.take_back(&mut retired);
                    stop = Stop::Exception(exception);
                }
            }
            Stop::Marker { start } if watch.markers => {
                let here = Some((self.cpu().pc.wrapping_sub(4), self.core().retired + retired as u64 - 1));
                if self.core().reported_marker != here {
                    self.core_mut().reported_marker = here;
                    self.take_back(&mut retired);
                    self.retire(block, retired, false);
                    self.turn.at_boundary = false;
                    return Some(Pause::Marker { start });
                }
            }
            Stop::Watchpoint(watched) => {
                self.retire(block, retired, false);
                self.turn.at_boundary = false;
                return Some(Pause::Watchpoint(watched));
            }
            Stop::WriteRegister { reg, .. } if reg == Sys::CONTEXTIDR_EL1.encoding() => {
                self.count(Deferred::OnLast(Event::CID_WRITE_RETIRED))
            }
            _ => {}
        }
        self.retire(block, retired, stop == Stop::ExceptionReturn);
        self.turn.at_boundary = true;
        if !matches!(stop, Stop::Exception(_)) {
            self.core_mut().exceptions.disturb();
        }
        self.carry_out(stop);
        self.code.discard_stale(&self.ram);
        None
    }

    /// Treats the last instruction, which has had no effect yet, as not run.
    fn take_back(&mut self, retired: &mut usize) {
        *retired -= 1;
        self.cpu_mut().pc = self.cpu().pc.wrapping_sub(4);
    }

    /// Charges an event that only the machine sees to the instructions that are priced next.
    pub(super) fn count(&mut self, event: Deferred) {
        if self.timed {
            self.cluster.count(self.turn.core, event);
        }
    }

    fn carry_out(&mut self, stop: Stop) {
        match stop {
            Stop::Exception(exception) => self.raise(exception),
            Stop::Call(exception) => self.call(exception),
            Stop::Semihosting => self.semihost(),
            Stop::ExceptionReturn => self.return_from_exception(),
            Stop::DeviceRead(access) => self.access_device(access, false),
            Stop::DeviceWrite(access) => self.access_device(access, true),
            Stop::WriteRegister { reg, value } => self.write_register(reg, value),
            Stop::External(access) => self.access_external(access),
            Stop::Maintenance(maintenance) => self.maintain(maintenance),
            Stop::WaitForInterrupt => self.wait(Activity::WaitingForInterrupt),
            Stop::WaitForEvent => self.wait(Activity::WaitingForEvent),
            Stop::SendEvent => self.send_event(),
            Stop::Synchronize => self.notice_unmasking(),
            Stop::Marker { .. } | Stop::Watchpoint(_) => {}
            // Whether a store meets decoded code depends on how blocks were cut, so it must not be a boundary.
            Stop::CodeModified => self.turn.at_boundary = self.cpu().pc.is_multiple_of(pmusim_isa::BLOCK_BYTES),
        }
    }

    pub(super) fn notice_unmasking(&mut self) {
        let lines = self.devices.lines(self.turn.core);
        if self.cpu().interrupt(lines.irq.is_some(), lines.fiq.is_some()).is_some() {
            self.ask_attention();
        }
    }

    fn write_register(&mut self, reg: SysReg, value: u64) {
        self.cpu_mut().write_register(reg, value);
        match Sys::find(reg) {
            Some(Sys::CPUACTLR_EL1) => self.cluster.set_cpuactlr(self.turn.core, value),
            Some(Sys::SCTLR_EL1 | Sys::SCTLR_EL2 | Sys::SCTLR_EL3) => self.notice_caches(self.turn.core),
            Some(Sys::MDCR_EL2 | Sys::MDCR_EL3 | Sys::HCR_EL2 | Sys::SCR_EL3) => {
                self.update_pmu_context(self.turn.core)
            }
            Some(register @ (Sys::SP_EL0 | Sys::VBAR_EL1 | Sys::CONTEXTIDR_EL1)) => {
                self.track_register(register, value)
            }
            _ => {}
        }
        self.notice_unmasking();
    }

    pub(super) fn maintain(&mut self, maintenance: Maintenance) {
        if let Maintenance::Tlb { broadcast, .. } = maintenance {
            let reached = self.cpus.iter_mut().enumerate().filter(|(index, _)| broadcast || *index == self.turn.core);
            reached.for_each(|(_, cpu)| cpu.flush_translations());
        }
        self.cluster.maintain(self.turn.core, maintenance);
    }

    fn access_device(&mut self, mut request: DeviceAccess, write: bool) {
        let (core, secure, now) = (self.turn.core, self.cpu().secure(), self.now());
        let bytes = usize::from(request.element_bytes);
        let data = &mut request.data[..request.bytes.into()];
        for (address, element) in (request.address..).step_by(bytes).zip(data.chunks_mut(bytes)) {
            let (access, mut value) = (Access { core, secure, address, bytes, now }, [0; 8]);
            value[..element.len()].copy_from_slice(element);
            let answer = match write {
                true => self.devices.write(access, u64::from_le_bytes(value), &self.ram).map(|()| 0),
                false => self.devices.read(access),
            };
            let Some(answer) = answer else { return self.report_missing_device(address, write) };
            element.copy_from_slice(&answer.to_le_bytes()[..element.len()]);
        }
        if !write {
            self.cpu_mut().supply(data);
            // The load is still to run, and nothing may come between.
            self.turn.at_boundary = false;
        }
        while let Some(request) = self.devices.take_request() {
            self.obey_device(request);
        }
        self.ask_attention();
    }

    fn report_missing_device(&mut self, address: u64, write: bool) {
        let (doing, pc) = if write { ("wrote", self.cpu().pc.wrapping_sub(4)) } else { ("read", self.cpu().pc) };
        let (place, board) = (self.modules.describe(self.core().pid, pc), &self.board.name);
        let advice = advice_for_address(&self.board, address);
        self.fail(format!("{place} {doing} address {address:#x}, where board {board} has nothing; {advice}"));
    }

    /// `trap_level` is `None` for an access that is undefined.
    pub(super) fn refusal(&self, access: RegisterAccess, trap_level: Option<u8>) -> Exception {
        match trap_level {
            None => self.cpu().route(access.undefined()),
            Some(1) => self.cpu().route(access.trap()),
            Some(target) => Exception { kind: access.trap(), target },
        }
    }

    fn refused_timer(&self, access: RegisterAccess, refusal: Refusal) -> Exception {
        self.refusal(access, if let Refusal::Trap(level) = refusal { Some(level) } else { None })
    }

    fn check_external(&mut self, access: RegisterAccess) -> Result<(), Exception> {
        if access.reg.is_pmu() {
            return self.check_pmu(access);
        }
        if access.reg == SysReg::ISR_EL1 {
            return if access.written.is_some() { Err(self.refusal(access, None)) } else { Ok(()) };
        }
        let (write, who) = (access.written.is_some(), Privilege::of(self.cpu()));
        self.devices
            .check_timer(self.turn.core, access.reg, write, who)
            .map_err(|refusal| self.refused_timer(access, refusal))
    }

    fn access_external(&mut self, access: RegisterAccess) {
        let (core, who, now) = (self.turn.core, Privilege::of(self.cpu()), self.now());
        let outcome = match access.written {
            _ if access.reg.is_pmu() => Ok(self.access_pmu(access)),
            _ if access.reg == SysReg::ISR_EL1 => {
                let lines = self.raised_lines(now);
                Ok(self.cpu().interrupt_status(lines.irq.is_some(), lines.fiq.is_some()))
            }
            Some(value) => self.devices.write_timer(core, access.reg, value, who, now).map(|()| 0),
            None => self.devices.read_timer(core, access.reg, who, now),
        };
        match outcome {
            Ok(_) if access.written.is_some() => self.ask_attention(),
            Ok(value) if access.rt < 31 => self.cpu_mut().set_x(access.rt, value),
            Ok(_) => {}
            Err(refusal) => {
                self.take_back(&mut 1);
                self.raise(self.refused_timer(access, refusal));
            }
        }
    }
}
