//! Reads, for a debugger, what a core reaches only by stopping: devices, timers and its PMU. Nothing changes.

use super::Machine;
use crate::devices::{BusAccess, GicAccessor, InterruptLines, PendingInterrupt};
use pmusim_isa::{SysReg, VirtualAddress};
use pmusim_model::pmu::PmuRegister;

const WORD_BYTES: usize = 4;

impl Machine {
    /// As [`Machine::peek`], but for devices too. Gives how many bytes there were before the first gap.
    pub fn peek_bus(&self, core: usize, start: VirtualAddress, bytes: &mut [u8]) -> usize {
        if self.peek(core, start, bytes).is_some() {
            return bytes.len();
        }
        let mut done = 0;
        while done < bytes.len() {
            let address = VirtualAddress(start.0.wrapping_add(done as u64));
            let end = bytes.len().min(done + WORD_BYTES - address.0 as usize % WORD_BYTES);
            let part = &mut bytes[done..end];
            if self.peek(core, address, part).or_else(|| self.peek_device(core, address, part)).is_none() {
                break;
            }
            done = end;
        }
        done
    }

    /// `bytes` lie in one word.
    fn peek_device(&self, core: usize, address: VirtualAddress, bytes: &mut [u8]) -> Option<()> {
        let cpu = &self.cores[core].cpu;
        let address = cpu.physical_address(address.0).ok().filter(|_| !self.conduct().is_user_program)?;
        let access = BusAccess { core, secure: cpu.secure(), address, bytes: bytes.len(), now: self.now() };
        bytes.copy_from_slice(&self.devices.peek(access)?.to_le_bytes()[..access.bytes]);
        Some(())
    }

    /// A register of the PMU, the timers or the GIC, or ISR_EL1, whatever the core's own level may see of it.
    pub fn peek_register(&mut self, core: usize, register: SysReg) -> Option<u64> {
        let (cpu, now) = (&self.cores[core].cpu, self.now());
        if register.is_gic() {
            return self.devices.peek_gic(core, register, GicAccessor::of(cpu), now);
        }
        if register == SysReg::ISR_EL1 {
            let InterruptLines { irq, fiq } = self.devices.lines(core);
            let is_raised = |line: Option<PendingInterrupt>| line.is_some_and(|pending| pending.raised_cycle <= now);
            return Some(cpu.interrupt_status(is_raised(irq), is_raised(fiq)));
        }
        if !register.is_pmu() {
            return self.devices.peek_timer(core, register, now);
        }
        let (mut pmu, totals, cycle) =
            (self.cores[core].pmu.clone(), self.engine.totals(core), self.engine.cycle(core));
        pmu.poll(&totals, cycle);
        pmu.context.el = 3;
        Some(pmu.read(PmuRegister::decode(register.fields())?, &totals, cycle))
    }
}
