//! What the tests of the parts need in place of a machine.

pub use Prospect::{Asleep, Running};

use super::outlook::Outlook;
use super::{Activity, Core, Engine};
use crate::board::Board;
use pmusim_isa::Ram;
use pmusim_model::Cycle;

pub const CODE: u64 = 0x1000;
pub const NOP: u32 = 0xd503_201f;
pub const WFI: u32 = 0xd503_207f;
pub const BRANCH_TO_ITSELF: u32 = 0x1400_0000;

/// With the cycle at which the core can next run.
#[derive(Clone, Copy)]
pub enum Prospect {
    Running(u64),
    Asleep(Option<u64>),
}

pub struct FixedOutlook {
    pub cores: Vec<Prospect>,
    pub deadline: Option<Cycle>,
}

impl FixedOutlook {
    pub fn of(cores: impl Into<Vec<Prospect>>) -> FixedOutlook {
        FixedOutlook { cores: cores.into(), deadline: None }
    }
}

impl Outlook for FixedOutlook {
    fn core_count(&self) -> usize {
        self.cores.len()
    }

    fn is_running(&self, core: usize) -> bool {
        matches!(self.cores[core], Running(_))
    }

    fn ready_cycle(&self, core: usize) -> Option<Cycle> {
        match self.cores[core] {
            Running(cycle) => Some(Cycle(cycle)),
            Asleep(cycle) => cycle.map(Cycle),
        }
    }

    fn next_deadline(&self) -> Option<Cycle> {
        self.deadline
    }

    fn may_be_interrupted(&self, _: usize) -> bool {
        self.deadline.is_some()
    }
}

/// Running cores, all about to start `code` at EL1 with the MMU off.
pub fn cores_with(count: usize, code: &[u32]) -> (Vec<Core>, Engine) {
    let board = Board::load(Board::DEFAULT, &[("cores".into(), count.to_string())]).unwrap();
    let ram = Ram::new(&[(0, 0x4000)]);
    ram.write(CODE, &Vec::from_iter(code.iter().flat_map(|word| word.to_le_bytes()))).unwrap();
    let core = |number: usize| {
        let mut core = Core { activity: Activity::Running, ..Core::new(number, &board, &ram) };
        core.cpu.reset_to(1, false, CODE);
        core
    };
    let cores = Vec::from_iter((0..count).map(core));
    let engine = Engine::new(&board, &cores);
    (cores, engine)
}
