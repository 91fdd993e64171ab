//! A made-up run, step by step.

use crate::Note;
use pmusim_model::layout::ChargeSum;
use pmusim_model::record::{Exit, Transaction, Who};
use pmusim_model::{Cause, Charge, CostId, Event};

pub const NOP: u32 = 0xd503_201f;

#[derive(Clone)]
pub enum Step {
    /// The steps that follow are this `who`'s, from this cycle on.
    Switch(Who, u64),
    Leg(Box<ScriptedLeg>),
    Idle(Cause, u64),
    /// Recording stops on every core.
    Pause,
    ForgetPatterns,
    Note(Box<Note>),
}

/// Of A64 instructions.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ScriptedPattern {
    pub pc: u64,
    pub words: Vec<u32>,
    /// As the model's: in the order of their instructions, each of which retires, and only of the pipeline's costs.
    pub charges: Vec<Charge>,
    pub exit: Exit,
}

#[derive(Clone, Default)]
pub struct ScriptedExtras {
    pub charges: Vec<(CostId, u64)>,
    /// Only with some charge.
    pub transactions: Vec<Transaction>,
    /// Of the data that explains them.
    pub address: Option<u64>,
}

#[derive(Clone, Default)]
pub struct ScriptedLeg {
    pub pattern: ScriptedPattern,
    pub before: ScriptedExtras,
    /// Only if it has an instruction.
    pub after: ScriptedExtras,
    pub stack_pointer: u64,
}

pub fn charge(index: u8, cost: impl Into<CostId>, amount: u16) -> Charge {
    Charge { index, id: cost.into(), amount }
}

impl ScriptedPattern {
    /// One instruction, or the entry to an exception, that spends all its cycles on one cause.
    pub fn single(pc: u64, cause: Cause, cycles: u16, exit: Exit) -> ScriptedPattern {
        let mut pattern = ScriptedPattern { pc, words: Vec::new(), charges: vec![charge(0, cause, cycles)], exit };
        if !matches!(exit, Exit::Exception | Exit::Interrupt) {
            pattern.words.push(NOP);
            pattern.charges.push(charge(0, Event::INST_RETIRED, 1));
        }
        pattern
    }

    pub fn last_index(&self) -> u8 {
        self.words.len().saturating_sub(1) as u8
    }

    pub fn pc_at(&self, index: u8) -> u64 {
        self.pc + 4 * u64::from(index)
    }

    pub fn end_pc(&self) -> u64 {
        self.pc_at(self.words.len() as u8)
    }
}

impl ScriptedExtras {
    pub fn and(mut self, cost: impl Into<CostId>, amount: u64) -> ScriptedExtras {
        self.charges.push((cost.into(), amount));
        self
    }

    pub fn of(cost: impl Into<CostId>, amount: u64) -> ScriptedExtras {
        ScriptedExtras::default().and(cost, amount)
    }

    pub fn at(self, address: u64) -> ScriptedExtras {
        ScriptedExtras { address: Some(address), ..self }
    }

    pub fn cycles(&self) -> u64 {
        self.charges.iter().filter(|(id, _)| id.is_cause()).map(|(_, amount)| amount).sum()
    }
}

impl ScriptedLeg {
    pub fn of(pattern: ScriptedPattern) -> ScriptedLeg {
        ScriptedLeg { pattern, ..ScriptedLeg::default() }
    }

    /// Each with the index of its instruction.
    pub fn extras(&self) -> [(u8, &ScriptedExtras); 2] {
        [(0, &self.before), (self.pattern.last_index(), &self.after)]
    }

    /// Those of its pattern and of its extras.
    pub fn charges(&self) -> impl Iterator<Item = ChargeSum> {
        let extras = self.extras().into_iter().flat_map(|(index, extras)| {
            extras.charges.iter().map(move |&(id, amount)| ChargeSum { index, id, amount })
        });
        self.pattern.charges.iter().copied().map(ChargeSum::from).chain(extras)
    }

    pub fn cycles(&self) -> u64 {
        self.charges().map(|charge| charge.cycles()).sum()
    }
}

impl From<ScriptedLeg> for Step {
    fn from(leg: ScriptedLeg) -> Step {
        Step::Leg(Box::new(leg))
    }
}

impl From<Note> for Step {
    fn from(note: Note) -> Step {
        Step::Note(Box::new(note))
    }
}
