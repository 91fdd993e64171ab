//! Delivers exceptions and interrupts to the guest, and notices when it has no handler.

use super::faults::OpenFault;
use super::{End, Machine};
use crate::devices::{Lines, Pending};
use pmusim_db::Note;
use pmusim_isa::{EnteredAarch32, Exception, ExceptionKind, FaultKind, describe, undefined_advice};
use pmusim_model::Entry;
use pmusim_model::record::Record;
use serde::{Deserialize, Serialize};

const MAX_NESTED_INTERRUPTS: usize = 16;

/// The exceptions that a core has taken and not returned from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OpenExceptions {
    pub unfinished_fault: Option<OpenFault>,
    interrupts: Vec<OpenInterrupt>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct OpenInterrupt {
    pending: Pending,
    taken_cycle: u64,
    pc: u64,
    /// Synchronous exceptions inside its handler, whose returns are not its own.
    nested: u32,
    recorded: bool,
}

impl Machine {
    /// The current core's lines, without what a core that is ahead in time has raised.
    pub(super) fn raised_lines(&self, now: u64) -> Lines {
        let Lines { irq, fiq } = self.devices.lines(self.turn.core);
        let raised = |pending: &Pending| pending.raised_cycle <= now;
        Lines { irq: irq.filter(raised), fiq: fiq.filter(raised) }
    }

    pub(super) fn take_interrupt(&mut self, now: u64) -> bool {
        let lines = self.raised_lines(now);
        let Some(exception) = self.cpu().interrupt(lines.irq.is_some(), lines.fiq.is_some()) else { return false };
        let pc = self.cpu().pc;
        self.core_mut().exceptions.disturb();
        self.track_interrupt();
        self.enter_handler(exception);
        let recorded = self.records.enabled;
        let open = &mut self.core_mut().exceptions.interrupts;
        let line = match exception.kind {
            ExceptionKind::Irq => lines.irq,
            ExceptionKind::Fiq => lines.fiq,
            _ => None,
        };
        if let Some(pending) = line {
            open.push(OpenInterrupt { pending, taken_cycle: now, pc, nested: 0, recorded });
        }
        if open.len() > MAX_NESTED_INTERRUPTS {
            let abandoned = open.remove(0);
            self.note_interrupt(self.turn.core, &abandoned, None);
        }
        self.check_handler(exception.kind, pc);
        true
    }

    /// The instruction at the PC could not complete.
    pub(super) fn raise(&mut self, exception: Exception) {
        self.turn.at_boundary = true;
        if self.process_handles(exception) {
            return;
        }
        let (kind, pc) = (exception.kind, self.cpu().pc);
        if let Some(fault) = kind.fault().filter(|fault| fault.kind == FaultKind::DeviceAlignment) {
            self.notice_unaligned_device_access(fault.address);
        }
        self.take_synchronous(exception, pc);
        self.note_fault(kind, pc);
    }

    /// `pc` is that of the instruction that caused it.
    pub(super) fn take_synchronous(&mut self, exception: Exception, pc: u64) {
        if let Some(interrupt) = self.core_mut().exceptions.interrupts.last_mut() {
            interrupt.nested = interrupt.nested.saturating_add(1);
        }
        self.enter_handler(exception);
        self.check_handler(exception.kind, pc);
    }

    fn enter_handler(&mut self, exception: Exception) {
        self.announce();
        let index = self.turn.core;
        let cpu = &mut self.cpus[index];
        let called = matches!(
            exception.kind,
            ExceptionKind::SupervisorCall(_) | ExceptionKind::HypervisorCall(_) | ExceptionKind::MonitorCall(_)
        );
        let pc = cpu.pc.wrapping_sub(if called { 4 } else { 0 });
        let core = &mut self.cores[index];
        (core.parked_in, core.changed_context) = (None, true);
        core.exceptions.nest(pc);
        cpu.take_exception(exception);
        if self.timed {
            let entry = match exception.kind {
                ExceptionKind::Irq => Entry::Irq,
                ExceptionKind::Fiq => Entry::Fiq,
                _ => Entry::Synchronous,
            };
            self.cluster.take_exception(index, pc, entry, cpu.sp(), &mut self.records);
        }
        self.update_pmu_context(index);
    }

    /// Ends the run if the vector that was just entered holds no code.
    fn check_handler(&mut self, kind: ExceptionKind, pc: u64) {
        let (cpu, mut word) = (self.cpu(), [0; 4]);
        match cpu.read_virtual(cpu.pc, &mut word) {
            Ok(()) if describe(u32::from_le_bytes(word), cpu.pc).is_some() => return,
            Err(fault) if fault.stage_2_input.is_some() => return,
            _ => {}
        }
        let advice = match kind {
            ExceptionKind::Undefined { word } => undefined_advice(word),
            ExceptionKind::FloatingPointDisabled => Some("enable it in CPACR_EL1 or CPTR_ELx first".into()),
            ExceptionKind::DataAbort(fault)
                if fault.kind == FaultKind::DeviceAlignment && !cpu.address_space().translated =>
            {
                Some("with the MMU off all data is Device memory: turn it on, or run with --caches-on".into())
            }
            _ => None,
        };
        let (place, advice) = (self.modules.describe(self.core().pid, pc), advice.map(|advice| format!("; {advice}")));
        // A debugger should see where it went wrong.
        self.cpu_mut().pc = pc;
        self.fail(format!("{kind} at {place}, with no handler{}", advice.unwrap_or_default()));
    }

    pub(super) fn return_from_exception(&mut self) {
        if let Err(EnteredAarch32(target)) = self.cpu_mut().return_from_exception() {
            let place = self.modules.describe(self.core().pid, self.cpu().pc.wrapping_sub(4));
            let message = format!("{place} returns to AArch32 code at {target:#x}; pmusim runs AArch64 only");
            return self.finish(End::Fault(message));
        }
        let (index, now, sp) = (self.turn.core, self.now(), self.cpu().sp());
        if let Some(Record::Pass { stack_pointer, .. }) =
            self.records.buffer.last_mut().filter(|_| self.records.enabled)
        {
            *stack_pointer = sp;
        }
        self.core_mut().changed_context = true;
        let open = &mut self.cores[index].exceptions;
        open.unnest(self.cpus[index].pc);
        if let Some(interrupt) = open.interrupts.pop_if(|interrupt| interrupt.nested == 0) {
            self.note_interrupt(index, &interrupt, Some(now));
        } else if let Some(interrupt) = self.core_mut().exceptions.interrupts.last_mut() {
            interrupt.nested -= 1;
        }
        self.update_pmu_context(index);
        self.notice_unmasking();
    }

    /// A kernel that switches tasks has finished with the interrupts that it was serving, though it has not returned.
    pub(super) fn leave_interrupts(&mut self) {
        for interrupt in std::mem::take(&mut self.core_mut().exceptions).interrupts {
            self.note_interrupt(self.turn.core, &interrupt, Some(self.now()));
        }
    }

    /// Reports the interrupts whose handlers never returned.
    pub(super) fn close_interrupts(&mut self) {
        for index in 0..self.cores.len() {
            for interrupt in std::mem::take(&mut self.cores[index].exceptions.interrupts) {
                self.note_interrupt(index, &interrupt, None);
            }
        }
    }

    fn note_interrupt(&mut self, core: usize, interrupt: &OpenInterrupt, return_cycle: Option<u64>) {
        let OpenInterrupt { pending: Pending { intid, raised_cycle }, taken_cycle, pc, recorded, .. } = *interrupt;
        if recorded {
            self.note(Note::Interrupt { core: core as u8, intid, raised_cycle, taken_cycle, return_cycle, pc });
        }
    }
}
