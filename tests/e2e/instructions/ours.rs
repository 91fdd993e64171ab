//! Our core at EL0, with the address space that `guests/single_step.c` has under QEMU.

use super::state::*;
use pmusim_isa::{CodeCache, Cpu, CpuConfig, ExceptionKind, FaultKind, PassEnd, Ram, Stop, Sys, Vector};

const PAGE: u64 = 4096;
const TABLES: u64 = 0x1000_0000;

pub struct Core {
    cpu: Cpu,
    code: CodeCache,
    /// The address that the last instruction accessed, or tried to.
    pub address: u64,
}

/// Maps each page to itself, under a root table at level 1.
fn map_flat(ram: &Ram, pages: impl Iterator<Item = u64>) {
    const TABLE: u64 = 3;
    const USER_PAGE: u64 = 0x443;
    let mut next_table = TABLES;
    for page in pages {
        let entry = |table: u64, shift: u32| table + 8 * (page >> shift & 511);
        let last_table = [30, 21].into_iter().fold(TABLES, |table, shift| {
            if ram.read_u64(entry(table, shift)) == Some(0) {
                next_table += PAGE;
                ram.write_u64(entry(table, shift), next_table | TABLE).unwrap();
            }
            ram.read_u64(entry(table, shift)).unwrap() - TABLE
        });
        ram.write_u64(entry(last_table, 12), page | USER_PAGE).unwrap();
    }
}

impl Core {
    pub fn new(crypto: bool) -> Core {
        // M, C, I, DZE, UCT and UCI. QEMU does not check the alignment of SP, so SA0 is off.
        const SCTLR: u64 = 0x34d0_d805;
        // 39 address bits, 40 physical, tags ignored and no upper half.
        const TCR: u64 = 0x22_0080_0019;
        let code_page = CODE / PAGE * PAGE;
        let mapped = [(code_page - LITERAL_REACH, 2 * LITERAL_REACH + PAGE), (WINDOW / PAGE * PAGE, 2 * PAGE)];
        let ram = Ram::new(&[mapped[0], mapped[1], (TABLES, 16 * PAGE)]);
        map_flat(&ram, mapped.into_iter().flat_map(|(start, bytes)| (start..start + bytes).step_by(PAGE as usize)));
        let literals = (code_page - LITERAL_REACH..code_page + PAGE + LITERAL_REACH).step_by(8);
        for address in literals.filter(|address| address / PAGE != CODE / PAGE) {
            ram.write_u64(address, literal(address)).unwrap();
        }
        let mut cpu = Cpu::new(CpuConfig { crypto, ..CpuConfig::default() }, ram);
        cpu.reset_to(0, false, CODE);
        let controls =
            [(Sys::MAIR_EL1, 0xff), (Sys::TCR_EL1, TCR), (Sys::TTBR0_EL1, TABLES), (Sys::CPACR_EL1, 3 << 20)];
        for (register, value) in controls.into_iter().chain([(Sys::SCTLR_EL1, SCTLR)]) {
            cpu.write(register, value);
        }
        Core { cpu, code: CodeCache::default(), address: 0 }
    }

    fn load(&mut self, state: &State) {
        let cpu = &mut self.cpu;
        if cpu.ram().read_u64(CODE) != Some(state.word.into()) {
            cpu.ram().write_u64(CODE, state.word.into()).unwrap();
            self.code.discard_stale(cpu.ram(), |_| {});
        }
        if self.code.is_full() {
            self.code.clear();
        }
        cpu.ram().write(WINDOW, &state.memory).unwrap();
        (0..).zip(state.x).for_each(|(number, value)| cpu.set_x(number, value));
        (cpu.pc, cpu.vectors, cpu.nzcv) = (CODE, state.v.map(Vector::from), (state.nzcv >> 28) as u8);
        (cpu.fp.fpcr, cpu.fp.fpsr) = (state.fpcr, state.fpsr);
        cpu.clear_monitor();
    }

    fn signal(&mut self, stop: Stop) -> u32 {
        match stop {
            Stop::Exception(exception) => match exception.kind {
                ExceptionKind::Breakpoint(_) => BREAKPOINT,
                ExceptionKind::DataAbort(fault) => {
                    self.address = fault.address;
                    if fault.kind == FaultKind::Alignment { MISALIGNED } else { UNMAPPED }
                }
                _ => UNDEFINED,
            },
            Stop::WriteRegister { reg, value } => {
                self.cpu.write_register(reg, value);
                RETIRED
            }
            _ => RETIRED,
        }
    }

    pub fn step(&mut self, before: &State) -> State {
        self.load(before);
        let runnable = self.code.fetch(&mut self.cpu).expect("the code is mapped");
        let executed = runnable.execute(&mut self.cpu, 1);
        self.address = self.cpu.retired(&runnable.block, 1, false).address_of(0).0;
        let stop = (executed.end == PassEnd::Stop).then(|| self.cpu.take_stop());
        let signal = stop.map_or(RETIRED, |stop| self.signal(stop));
        if self.cpu.pc >> 56 != 0 {
            // The next fetch is what drops the tag of a branch's target.
            self.code.fetch(&mut self.cpu).ok();
        }
        let cpu = &self.cpu;
        let mut after = State {
            v: cpu.vectors.map(u128::from),
            x: std::array::from_fn(|number| cpu.x(number as u8)),
            pc: cpu.pc,
            signal,
            nzcv: u32::from(cpu.nzcv) << 28,
            fpcr: cpu.fp.fpcr,
            fpsr: cpu.fp.fpsr,
            ..*before
        };
        cpu.ram().read(WINDOW, &mut after.memory).unwrap();
        after
    }
}
