//! Joins each core's guest-visible PMU, and the doctor that watches it, to the model's totals.

use super::Machine;
use crate::board::{Board, CoreRam, RamError};
use crate::doctor::Site;
use pmusim_isa::{Cpu, Exception, RegisterAccess, Sys};
use pmusim_model::pmu::{Pmu, PmuContext, PmuRegister};
use pmusim_model::{Deferred, Event};
use std::cmp::Reverse;

const HCR_TGE: u64 = 1 << 27;

fn context(cpu: &Cpu) -> PmuContext {
    PmuContext {
        el: cpu.el(),
        secure: cpu.secure(),
        tge: cpu.read(Sys::HCR_EL2) & HCR_TGE != 0,
        mdcr_el2: cpu.read(Sys::MDCR_EL2),
        mdcr_el3: cpu.read(Sys::MDCR_EL3),
    }
}

pub fn at_reset(board: &Board, cpu: &Cpu) -> Pmu {
    Pmu::new(board.authentication, context(cpu))
}

impl Machine {
    /// Gives each core its share of the board's `ram_errors`, less those whose time has passed.
    pub(super) fn plan_ram_errors(&mut self) {
        for (index, core) in self.cores.iter_mut().enumerate() {
            let now = self.cluster.cycle(index);
            let is_coming = |error: &&RamError| error.core == index && error.cycle >= now;
            core.ram_errors = self.board.ram_errors.iter().filter(is_coming).copied().collect();
            core.ram_errors.sort_by_key(|error| Reverse(error.cycle));
        }
        self.ask_attention();
    }

    pub(super) fn site(&self, index: usize, pc: u64) -> Site {
        Site { core: index as u8, pid: self.cores[index].pid, cycle: self.cluster.cycle(index), pc }
    }

    /// Of the instruction that has just retired.
    fn last_site(&self, index: usize) -> Site {
        self.site(index, self.cpus[index].pc.wrapping_sub(4))
    }

    fn drive_pmu_line(&mut self, index: usize) {
        self.devices.set_pmu_line(index, self.cores[index].pmu.interrupt(), self.cluster.cycle(index));
    }

    pub(super) fn update_pmu_context(&mut self, index: usize) {
        self.notice_caches(index);
        self.count_as_level(index, self.cpus[index].el());
    }

    /// Has the core's counters apply their filters for `el`.
    pub(super) fn count_as_level(&mut self, index: usize, el: u8) {
        let (pmu, cycle) = (&mut self.cores[index].pmu, self.cluster.cycle(index));
        let before = (pmu.deadline(), pmu.interrupt());
        pmu.set_context(PmuContext { el, ..context(&self.cpus[index]) }, cycle, || self.cluster.totals(index));
        if before != (pmu.deadline(), pmu.interrupt()) {
            self.drive_pmu_line(index);
            self.ask_attention();
        }
    }

    /// When [`Machine::poll_pmu`] next has something to do.
    pub(super) fn pmu_deadline(&self) -> u64 {
        let core = self.core();
        core.ram_errors.last().map_or(u64::MAX, |error| error.cycle).min(core.pmu.deadline())
    }

    pub(super) fn poll_pmu(&mut self) {
        let (index, now) = (self.turn.core, self.now());
        while let Some(error) = self.core_mut().ram_errors.pop_if(|error| error.cycle <= now) {
            self.count(Deferred::OnFirst(Event::MEMORY_ERROR));
            self.count(Deferred::OnFirst(match error.ram {
                CoreRam::L1i => Event::L1I_CACHE_ERR,
                CoreRam::L1d => Event::L1D_CACHE_ERR,
                CoreRam::Tlb => Event::TLB_ERR,
            }));
        }
        if now >= self.core().pmu.deadline() {
            self.cores[index].pmu.poll(&self.cluster.totals(index), now);
            self.drive_pmu_line(index);
        }
    }

    pub(super) fn open_pmu_to_user(&mut self, index: usize) {
        self.cores[index].pmu.open_to_user(&self.cluster.totals(index), self.cluster.cycle(index));
    }

    pub(super) fn lose_pmu(&mut self, index: usize) {
        let site = self.last_site(index);
        self.checkup.doctor.power_down(&mut self.cores[index].pmu, site);
        self.drive_pmu_line(index);
    }

    /// Call it before the instruction is priced.
    pub(super) fn check_pmu(&mut self, access: RegisterAccess) -> Result<(), Exception> {
        let register = PmuRegister::decode(access.reg.fields()).ok_or_else(|| self.refusal(access, None))?;
        let write = access.written.is_some();
        let Err(denied) = self.core().pmu.check(register, write) else {
            if register == PmuRegister::SoftwareIncrement {
                self.count(Deferred::OnLast(Event::SW_INCR));
            }
            return Ok(());
        };
        let site = self.last_site(self.turn.core);
        self.checkup.doctor.denied(self.cores.iter().map(|core| &core.pmu), site, register, write, denied);
        Err(self.refusal(access, denied.trap_level()))
    }

    /// An access that passed [`Machine::check_pmu`]; gives what a read reads.
    pub(super) fn access_pmu(&mut self, access: RegisterAccess) -> u64 {
        let Some(register) = PmuRegister::decode(access.reg.fields()) else { return 0 };
        let index = self.turn.core;
        let (site, totals) = (self.last_site(index), self.cluster.totals(index));
        let (doctor, pmu) = (&mut self.checkup.doctor, &mut self.cores[index].pmu);
        let value = match access.written {
            Some(value) => {
                doctor.write(pmu, site, register, value, &totals);
                0
            }
            None => {
                let value = doctor.read(pmu, site, register, &totals);
                if !self.timed {
                    doctor.read_untimed(pmu, site, register);
                }
                value
            }
        };
        self.drive_pmu_line(index);
        self.ask_attention();
        value
    }
}
