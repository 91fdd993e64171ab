//! Joins each core's guest-visible PMU, and the doctor that watches it, to the model's totals.

use super::Machine;
use crate::board::Board;
use pmusim_isa::{Cpu, Exception, RegisterAccess, Sys};
use pmusim_model::pmu::doctor::{Doctor, Site, Symptom};
use pmusim_model::pmu::{Context, Pmu, Register};
use pmusim_model::record::Finding;
use serde::{Deserialize, Serialize};

const HCR_TGE: u64 = 1 << 27;
/// SCTLR's M, C and I.
const CACHE_BITS: [u64; 3] = [1, 1 << 2, 1 << 12];

#[derive(Serialize, Deserialize)]
pub struct Checkup {
    doctor: Doctor,
    uncached_instructions: u64,
    /// Where the first of them ran, and how.
    first_uncached: Option<(Site, Symptom)>,
}

impl Checkup {
    pub fn new(cores: usize) -> Checkup {
        Checkup { doctor: Doctor::new(cores), uncached_instructions: 0, first_uncached: None }
    }
}

fn context(cpu: &Cpu) -> Context {
    Context {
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
    fn site(&self, index: usize, pc: u64) -> Site {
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
        let (pmu, cycle) = (&mut self.cores[index].pmu, self.cluster.cycle(index));
        let before = (pmu.deadline(), pmu.interrupt());
        pmu.set_context(context(&self.cpus[index]), cycle, || self.cluster.totals(index));
        if before != (pmu.deadline(), pmu.interrupt()) {
            self.drive_pmu_line(index);
            self.ask_attention();
        }
    }

    pub(super) fn pmu_deadline(&self) -> u64 {
        self.core().pmu.deadline()
    }

    pub(super) fn poll_pmu(&mut self) {
        let (index, now) = (self.turn.core, self.now());
        if now >= self.pmu_deadline() {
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

    pub(super) fn check_pmu(&mut self, access: RegisterAccess) -> Result<(), Exception> {
        let register = Register::decode(access.reg.fields()).ok_or_else(|| self.refusal(access, None))?;
        let write = access.written.is_some();
        let Err(denied) = self.core().pmu.check(register, write) else { return Ok(()) };
        let site = self.last_site(self.turn.core);
        self.checkup.doctor.denied(self.cores.iter().map(|core| &core.pmu), site, register, write, denied);
        Err(self.refusal(access, denied.trap_level()))
    }

    /// An access that passed [`Machine::check_pmu`]; gives what a read reads.
    pub(super) fn access_pmu(&mut self, access: RegisterAccess) -> u64 {
        let Some(register) = Register::decode(access.reg.fields()) else { return 0 };
        let index = self.turn.core;
        let (site, totals) = (self.last_site(index), self.cluster.totals(index));
        let (doctor, pmu) = (&mut self.checkup.doctor, &mut self.cores[index].pmu);
        let value = match access.written {
            Some(value) => {
                doctor.write(pmu, site, register, value, &totals);
                0
            }
            None => doctor.read(pmu, site, register, &totals),
        };
        self.drive_pmu_line(index);
        self.ask_attention();
        value
    }

    /// The current core has just run so many instructions in its present state.
    pub(super) fn notice_caches(&mut self, instructions: u64) {
        let cpu = self.cpu();
        let [mmu, data, instruction] = CACHE_BITS.map(|bit| cpu.sctlr() & bit != 0);
        if !(mmu && data && instruction) {
            let first =
                (self.site(self.turn.core, cpu.pc), Symptom::CachesOff { el: cpu.el(), mmu, data, instruction });
            self.checkup.first_uncached.get_or_insert(first);
            self.checkup.uncached_instructions += instructions;
        }
    }

    pub(super) fn notice_unaligned_device_access(&mut self, address: u64) {
        let (site, mmu) = (self.site(self.turn.core, self.cpu().pc), self.cpu().address_space().translated);
        self.checkup.doctor.note(site, Symptom::UnalignedDevice { address, el: self.cpu().el(), mmu });
    }

    pub fn findings(&self) -> Vec<Finding> {
        let mut doctor = self.checkup.doctor.clone();
        let mostly_uncached = self.checkup.uncached_instructions > self.instructions / 2;
        if let Some((site, symptom)) = self.checkup.first_uncached.clone().filter(|_| mostly_uncached) {
            doctor.note(site, symptom);
        }
        doctor.findings()
    }
}
