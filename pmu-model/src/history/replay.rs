//! Puts a history through the memory system, on a clock of its own, and counts nothing.

use super::{History, Touch, Use};
use crate::ledger::Ledger;
use crate::memory::Memory;
use crate::{Records, Totals};
use pmusim_isa::{Access, AddressSpace, Cpu, Observation};

/// How much of a whole line is written at once, before the time that the rest took.
const FIRST_STORE_BYTES: u8 = 16;

struct Replay<'a> {
    memory: &'a mut Memory,
    cpus: &'a [Cpu],
    time: u64,
    /// Thrown away.
    counted: (Totals, Records),
}

impl History {
    pub fn replay(&mut self, memory: &mut Memory, cpus: &[Cpu]) {
        memory.forget_times();
        let mut replay = Replay { memory, cpus, time: 0, counted: Default::default() };
        for touch in &self.digest.touches {
            match *touch {
                // Whether the line is streamed depends on how long its stores took.
                Touch::Use(whole) if whole.fills_line() && whole.gap > 0 => {
                    replay.use_again(&Use { bytes: FIRST_STORE_BYTES, gap: 1, ..whole });
                    replay.use_again(&whole.without_first(FIRST_STORE_BYTES));
                }
                _ => replay.touch_again(touch),
            }
        }
        self.earlier.iter().chain(&self.latest).for_each(|touch| replay.touch_again(touch));
        memory.forget_times();
        self.is_ahead = false;
    }
}

impl Replay<'_> {
    fn touch_again(&mut self, touch: &Touch) {
        match touch {
            Touch::Use(used) => self.use_again(used),
            Touch::Maintenance { core, operation } => self.memory.invalidate((*core).into(), operation),
            Touch::PowerDown { core } => self.memory.power_down((*core).into()),
        }
    }

    fn use_again(&mut self, used: &Use) {
        let (core, cpu) = (usize::from(used.core), &self.cpus[usize::from(used.core)]);
        // Only the present tables can be walked. They hold the upper half for every process.
        let space = cpu.address_space();
        let is_mapped = used.regime == space.regime && (used.asid == space.asid || used.address >> 55 & 1 != 0);
        self.memory.cores[core].enter(if is_mapped { space } else { AddressSpace::default() });
        let walk = |address: u64| cpu.walk_tables(address);
        let mut port = self.memory.port(core, Ledger::new(&mut self.counted.0, &mut self.counted.1), &walk);
        self.time += u64::from(used.gap);
        self.time += match used.kind {
            None => port.fetch(used.address, used.location, self.time, 0),
            Some(kind) => {
                let seen = Observation { address: used.address, location: used.location, ..Observation::default() };
                port.access(&Access::single(kind, used.bytes), &seen, self.time)
            }
        };
    }
}
