//! Numbers the instructions, and knows which have turned up.
//!
//! A short function gets an id for each of its words as soon as it is met, so that it can be listed while the guest runs.

use super::catalog::{FunctionId, ModuleId};
use pmusim_symbols::SymbolTable;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

pub type CodeId = u32;

const MAX_WHOLE_FUNCTION_BYTES: u64 = 16 << 10;
pub const WORD_BYTES: u64 = 4;

#[derive(Clone, Copy)]
enum Sighting {
    Never,
    Mentioned,
    /// The first version that ran, and the rank of the census which gave it.
    Ran {
        word: u32,
        rank: u64,
    },
}

#[derive(Clone, Copy)]
pub struct Instruction {
    pub id: CodeId,
    pub module: ModuleId,
    /// The module's own.
    pub pc: u64,
    pub function: FunctionId,
    /// `None` for the one in the file.
    pub word: Option<u32>,
}

/// One of a function's ranges of addresses.
#[derive(Clone, Copy)]
pub struct WholeRange {
    first: Instruction,
    words: u32,
}

impl WholeRange {
    pub fn instructions(self) -> impl Iterator<Item = Instruction> {
        let WholeRange { first, words } = self;
        (0..words).map(move |word| Instruction {
            id: first.id + word,
            pc: first.pc + WORD_BYTES * u64::from(word),
            ..first
        })
    }
}

/// What the whole ranges, as their files have them, got wrong or left out.
#[derive(Default)]
pub struct Corrections {
    pub withdrawn: Vec<CodeId>,
    pub added: Vec<Instruction>,
    /// By id.
    pub has_turned_up: Vec<bool>,
}

#[derive(Default)]
pub struct CodeIds {
    /// By id.
    sightings: Vec<Sighting>,
    pub wholes: Vec<WholeRange>,
    /// All that are in none of those, by module and pc.
    others: FxHashMap<(ModuleId, u64), (CodeId, FunctionId)>,
}

impl CodeIds {
    /// Returns the id of its first word, unless it is too long.
    pub fn reserve(
        &mut self,
        module: ModuleId,
        function: FunctionId,
        Range { start, end }: Range<u64>,
    ) -> Option<CodeId> {
        (end - start <= MAX_WHOLE_FUNCTION_BYTES && start.is_multiple_of(WORD_BYTES)).then(|| {
            let (id, words) = (self.sightings.len() as CodeId, (end - start).div_ceil(WORD_BYTES) as u32);
            self.wholes.push(WholeRange { first: Instruction { id, module, pc: start, function, word: None }, words });
            self.sightings.resize((id + words) as usize, Sighting::Never);
            id
        })
    }

    /// That of an instruction which has none reserved.
    pub fn other(&mut self, module: ModuleId, function: FunctionId, pc: u64) -> CodeId {
        let new = self.sightings.len() as CodeId;
        let (id, _) = *self.others.entry((module, pc)).or_insert((new, function));
        self.sightings.resize(self.sightings.len().max(id as usize + 1), Sighting::Never);
        id
    }

    /// A `version` is a word that ran there, and its census's rank.
    #[inline]
    pub fn note(&mut self, id: CodeId, version: Option<(u32, u64)>) {
        let sighting = &mut self.sightings[id as usize];
        match (*sighting, version) {
            (Sighting::Ran { rank: first, .. }, Some((_, rank))) if first <= rank => {}
            (_, Some((word, rank))) => *sighting = Sighting::Ran { word, rank },
            (Sighting::Never, None) => *sighting = Sighting::Mentioned,
            (_, None) => {}
        }
    }

    pub fn corrections<'a>(&self, symbols: impl Fn(ModuleId) -> &'a SymbolTable) -> Corrections {
        let as_run = |instruction: Instruction| match self.sightings[instruction.id as usize] {
            Sighting::Ran { word, .. } => Instruction { word: Some(word), ..instruction },
            _ => instruction,
        };
        let differs = |Instruction { module, pc, word, .. }| word.map(|word| Some(word) != symbols(module).word(pc));
        let others = self.others.iter().map(|(&(module, pc), &(id, function))| Instruction {
            id,
            module,
            pc,
            function,
            word: None,
        });
        let (mut added, mut withdrawn) = (Vec::from_iter(others.map(as_run)), Vec::new());
        // Code that was loaded or written over at run time has nothing to do with the file's bytes.
        let matching = |range: &WholeRange| range.instructions().map(as_run).find(|&ran| differs(ran) == Some(false));
        let as_in_file = added
            .iter()
            .copied()
            .filter(|&ran| differs(ran) == Some(false))
            .chain(self.wholes.iter().filter_map(matching));
        let as_in_file = FxHashSet::from_iter(as_in_file.map(|instruction| instruction.function));
        let has_turned_up = Vec::from_iter(self.sightings.iter().map(|sighting| !matches!(sighting, Sighting::Never)));
        for range in &self.wholes {
            let is_kept = as_in_file.contains(&range.first.function);
            for instruction in range.instructions().map(as_run).filter(|&ran| !is_kept || differs(ran) == Some(true)) {
                withdrawn.push(instruction.id);
                added.extend(Some(instruction).filter(|_| has_turned_up[instruction.id as usize]));
            }
        }
        added.sort_unstable_by_key(|instruction| instruction.id);
        Corrections { withdrawn, added, has_turned_up }
    }
}
