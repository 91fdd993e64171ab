//! The system counter and each core's generic timers.

use super::Clock;
use crate::board::Board;
use pmusim_isa::{Cpu, Sys, SysReg};
use serde::{Deserialize, Serialize};

/// Who accesses a timer register.
#[derive(Clone, Copy, Debug, Default)]
pub struct Privilege {
    pub el: u8,
    pub secure: bool,
    /// SCR_EL3.ST: Secure EL1 may use the secure timer.
    pub secure_timer: bool,
}

impl Privilege {
    pub fn of(cpu: &Cpu) -> Privilege {
        Privilege { el: cpu.el(), secure: cpu.secure(), secure_timer: cpu.read(Sys::SCR_EL3) >> 11 & 1 != 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Undefined,
    /// A trapped system register access (class 0x18) to this level. HCR_EL2.TGE may still redirect it.
    Trap(u8),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Secure,
    Physical,
    Virtual,
    Hypervisor,
}

const KINDS: [Kind; 4] = [Kind::Secure, Kind::Physical, Kind::Virtual, Kind::Hypervisor];

#[derive(Clone, Copy)]
enum Register {
    Frequency,
    Count(Kind),
    KernelControl,
    HypervisorControl,
    VirtualOffset,
    Remaining(Kind),
    Control(Kind),
    Compare(Kind),
}

impl Register {
    /// With the lowest level that may name it.
    fn decode(register: SysReg) -> Option<(Register, u8)> {
        let of = |kind, op2: u8| [Register::Remaining, Register::Control, Register::Compare][usize::from(op2)](kind);
        Some(match register.fields() {
            (3, 3, 14, 0, 0) => (Register::Frequency, 0),
            (3, 3, 14, 0, 1) => (Register::Count(Kind::Physical), 0),
            (3, 3, 14, 0, 2) => (Register::Count(Kind::Virtual), 0),
            (3, 3, 14, 2, op2 @ 0..3) => (of(Kind::Physical, op2), 0),
            (3, 3, 14, 3, op2 @ 0..3) => (of(Kind::Virtual, op2), 0),
            (3, 0, 14, 1, 0) => (Register::KernelControl, 1),
            (3, 7, 14, 2, op2 @ 0..3) => (of(Kind::Secure, op2), 1),
            (3, 4, 14, 0, 3) => (Register::VirtualOffset, 2),
            (3, 4, 14, 1, 0) => (Register::HypervisorControl, 2),
            (3, 4, 14, 2, op2 @ 0..3) => (of(Kind::Hypervisor, op2), 2),
            _ => return None,
        })
    }

    fn timer(self) -> Option<Kind> {
        match self {
            Register::Remaining(kind) | Register::Control(kind) | Register::Compare(kind) => Some(kind),
            _ => None,
        }
    }

    /// The bits of CNTKCTL_EL1, any of which lets EL0 in, and the bit of CNTHCTL_EL2 that lets EL1 in.
    fn gates(self) -> (u64, Option<u64>) {
        match (self, self.timer()) {
            (Register::Frequency, _) => (3, None),
            (Register::Count(Kind::Physical), _) => (1, Some(1)),
            (Register::Count(_), _) => (2, None),
            (_, Some(Kind::Physical)) => (1 << 9, Some(2)),
            _ => (1 << 8, None),
        }
    }
}

const ENABLED: u64 = 1;
const MASKED: u64 = 2;
const EXPIRED: u64 = 4;
const EVENT_STREAM: u64 = 4;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Timer {
    control: u64,
    compare: u64,
    /// The cycle from which its line is high.
    due: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct CoreTimers {
    reported_frequency: u64,
    kernel_control: u64,
    hypervisor_control: u64,
    virtual_offset: u64,
    timers: [Timer; 4],
}

impl CoreTimers {
    fn new(frequency: u64) -> CoreTimers {
        let timers = Default::default();
        CoreTimers {
            reported_frequency: frequency,
            kernel_control: 0,
            hypervisor_control: 3,
            virtual_offset: 0,
            timers,
        }
    }

    fn count(&self, kind: Kind, physical: u64) -> u64 {
        if kind == Kind::Virtual { physical.wrapping_sub(self.virtual_offset) } else { physical }
    }
}

#[derive(Serialize, Deserialize)]
pub struct GenericTimers {
    frequency: u64,
    highest_el: u8,
    interrupts: [u32; 4],
    cores: Vec<CoreTimers>,
    /// Cores run a little apart, but software must never see the counter go back.
    highest_count_seen: u64,
}

impl GenericTimers {
    pub fn new(board: &Board) -> GenericTimers {
        let timers = &board.timers;
        GenericTimers {
            frequency: timers.frequency.0,
            highest_el: board.entry.highest_el(),
            interrupts: [timers.secure, timers.physical, timers.virtual_, timers.hypervisor],
            cores: vec![CoreTimers::new(timers.frequency.0); board.cores],
            highest_count_seen: 0,
        }
    }

    pub fn reset(&mut self, core: usize) {
        self.cores[core] = CoreTimers::new(self.frequency);
    }

    /// Each armed timer's interrupt, and the cycle from which its line is high.
    pub fn armed(&self, core: usize) -> impl Iterator<Item = (u32, u64)> {
        self.interrupts.iter().zip(&self.cores[core].timers).filter_map(|(id, timer)| Some((*id, timer.due?)))
    }

    fn admit(&self, core: usize, register: SysReg, write: bool, who: Privilege) -> Result<Register, Refusal> {
        let (register, _) = Register::decode(register).filter(|(_, el)| who.el >= *el).ok_or(Refusal::Undefined)?;
        let (state, (el0_gates, el1_gate)) = (&self.cores[core], register.gates());
        let under_hypervisor = who.el < 2 && !who.secure;
        let read_only = match register {
            Register::Frequency => who.el < self.highest_el,
            _ => matches!(register, Register::Count(_)),
        };
        match register.timer() {
            _ if write && read_only => Err(Refusal::Undefined),
            Some(Kind::Secure) if !who.secure => Err(Refusal::Undefined),
            Some(Kind::Secure) if who.el == 1 && !who.secure_timer => Err(Refusal::Trap(3)),
            _ if who.el == 0 && state.kernel_control & el0_gates == 0 => Err(Refusal::Trap(1)),
            _ if under_hypervisor && el1_gate.is_some_and(|gate| state.hypervisor_control & gate == 0) => {
                Err(Refusal::Trap(2))
            }
            _ => Ok(register),
        }
    }

    fn count(&self, clock: &Clock, now: u64) -> u64 {
        clock.ticks(now, self.frequency).max(self.highest_count_seen)
    }

    pub fn check(&self, core: usize, register: SysReg, write: bool, who: Privilege) -> Result<(), Refusal> {
        self.admit(core, register, write, who).map(drop)
    }

    pub fn read(
        &mut self,
        core: usize,
        register: SysReg,
        who: Privilege,
        clock: &Clock,
        now: u64,
    ) -> Result<u64, Refusal> {
        let register = self.admit(core, register, false, who)?;
        let (physical, state) = (self.count(clock, now), &self.cores[core]);
        let timer = |kind: Kind| state.timers[kind as usize];
        Ok(match register {
            Register::Frequency => state.reported_frequency,
            Register::Count(kind) => {
                self.highest_count_seen = physical;
                state.count(kind, physical)
            }
            Register::KernelControl => state.kernel_control,
            Register::HypervisorControl => state.hypervisor_control,
            Register::VirtualOffset => state.virtual_offset,
            Register::Remaining(kind) => timer(kind).compare.wrapping_sub(state.count(kind, physical)) & 0xffff_ffff,
            Register::Control(kind) => {
                let expired = timer(kind).control & ENABLED != 0 && state.count(kind, physical) >= timer(kind).compare;
                timer(kind).control | (u64::from(expired) * EXPIRED)
            }
            Register::Compare(kind) => timer(kind).compare,
        })
    }

    pub fn write(
        &mut self,
        core: usize,
        register: SysReg,
        value: u64,
        who: Privilege,
        clock: &Clock,
        now: u64,
    ) -> Result<(), Refusal> {
        let register = self.admit(core, register, true, who)?;
        let physical = self.count(clock, now);
        let state = &mut self.cores[core];
        match register {
            Register::Frequency => state.reported_frequency = value & 0xffff_ffff,
            Register::Count(_) => {}
            Register::KernelControl => state.kernel_control = value & 0x3ff,
            Register::HypervisorControl => state.hypervisor_control = value & 0xff,
            Register::VirtualOffset => state.virtual_offset = value,
            Register::Remaining(kind) => {
                state.timers[kind as usize].compare = state.count(kind, physical).wrapping_add(value as i32 as u64);
            }
            Register::Control(kind) => state.timers[kind as usize].control = value & (ENABLED | MASKED),
            Register::Compare(kind) => state.timers[kind as usize].compare = value,
        }
        self.schedule(core, clock, now);
        Ok(())
    }

    pub fn schedule(&mut self, core: usize, clock: &Clock, now: u64) {
        let physical = clock.ticks(now, self.frequency);
        let state = &mut self.cores[core];
        for kind in KINDS {
            let count = state.count(kind, physical);
            let timer = &mut state.timers[kind as usize];
            timer.due = match timer.compare.saturating_sub(count) {
                _ if timer.control != ENABLED => None,
                0 => Some(timer.due.map_or(now, |due| due.min(now))),
                remaining => physical.checked_add(remaining).and_then(|tick| clock.cycle(tick, self.frequency)),
            };
        }
    }

    /// The next cycle at which an event stream ends a WFE.
    pub fn next_event(&self, core: usize, clock: &Clock, now: u64) -> Option<u64> {
        let (physical, state) = (clock.ticks(now, self.frequency), &self.cores[core]);
        let streams = [(state.kernel_control, Kind::Virtual), (state.hypervisor_control, Kind::Physical)];
        let enabled = streams.into_iter().filter(|(control, _)| control & EVENT_STREAM != 0);
        let events = enabled.filter_map(|(control, kind)| {
            let period = 2 << (control >> 4 & 0xf);
            let phase = if control & 8 == 0 { period / 2 } else { 0 };
            let remaining = period - state.count(kind, physical).wrapping_sub(phase) % period;
            clock.cycle(physical.checked_add(remaining)?, self.frequency)
        });
        events.min()
    }
}
