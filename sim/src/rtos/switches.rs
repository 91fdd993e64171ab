//! Finds the code with which a kernel goes from one task to another with no exception.

use crate::machine::Mapped;
use pmusim_isa::inspect::{TableRow, jump_target};
use pmusim_isa::{A64_BYTES, Branch, VirtualAddress, describe};
use pmusim_symbols::elf::Elf;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const ADD_IMMEDIATE: TableRow = TableRow::named("add/sub immediate");
const JUMPS_BY_REGISTER: [TableRow; 2] = [TableRow::named("ret"), TableRow::named("br")];
const FRAME_POINTER: u32 = 29;
const STACK_POINTER: u32 = 31;
/// No switch has more instructions.
const MAX_INSTRUCTIONS: usize = 512;

#[derive(Default)]
pub struct Switches {
    /// Where the task that leaves still has its registers.
    pub entries: BTreeSet<u64>,
    /// The jumps with which the next task goes on, each with the register that has its target.
    pub exits: BTreeMap<u64, u8>,
    /// All of both, sorted.
    pub probes: Vec<VirtualAddress>,
}

impl Switches {
    pub fn in_function(code: Mapped, name: &str) -> Switches {
        Switches::new(code, code.symbols().addresses(name).into_iter().map(|entry| (entry, entry)))
    }

    /// Every function that loads the stack pointer is taken for one. A wrong guess only costs time.
    pub fn anywhere(code: Mapped) -> Switches {
        let symbols = code.symbols();
        let addresses = code_ranges(code).into_iter().flat_map(|range| range.step_by(A64_BYTES.into()));
        let loads = addresses.filter(|&pc| symbols.word(pc).is_some_and(loads_stack_pointer));
        Switches::new(code, loads.map(|pc| (symbols.code_symbol(pc).map_or(pc, |symbol| symbol.range.start), pc)))
    }

    /// `starts` has entries, each with the address from which to look for its exits. All are the module's own.
    fn new(code: Mapped, starts: impl Iterator<Item = (u64, u64)>) -> Switches {
        let (mut switches, placed) = (Switches::default(), |address: u64| address.wrapping_add(code.bias));
        for (entry, start) in starts {
            let exits = exits_from(start, |pc| code.symbols().word(pc));
            switches.entries.extend((!exits.is_empty()).then(|| placed(entry)));
            switches.exits.extend(exits.into_iter().map(|(pc, register)| (placed(pc), register)));
        }
        let all = BTreeSet::from_iter(switches.entries.iter().chain(switches.exits.keys()).copied());
        switches.probes = all.into_iter().map(VirtualAddress).collect();
        switches
    }
}

fn code_ranges(code: Mapped) -> Vec<Range<u64>> {
    let stored = |start: u64, bytes: &[u8]| start..start.saturating_add(bytes.len() as u64);
    match Elf::parse(&code.module.bytes) {
        Some(elf) => {
            let sections = elf.sections().filter(|section| section.is_code);
            sections.filter_map(|section| Some(stored(section.addresses.start, section.bytes?))).collect()
        }
        None => vec![stored(code.range.start.wrapping_sub(code.bias), &code.module.bytes)],
    }
}

/// `mov sp, xN` and the like, but for a function's own use of its frame pointer.
fn loads_stack_pointer(word: u32) -> bool {
    ADD_IMMEDIATE.fields(word).is_some_and(|fields| {
        let is_foreign = ![FRAME_POINTER, STACK_POINTER].contains(&fields.get('n'));
        fields.get('s') == 0 && fields.get('d') == STACK_POINTER && is_foreign
    })
}

/// Each `ret` and `br` that can come next, past any calls.
fn exits_from(start: u64, word_at: impl Fn(u64) -> Option<u32>) -> Vec<(u64, u8)> {
    let (mut pending, mut seen, mut exits) = (vec![start], BTreeSet::new(), Vec::new());
    while let Some(pc) = pending.pop().filter(|_| seen.len() < MAX_INSTRUCTIONS) {
        let Some(word) = word_at(pc).filter(|_| seen.insert(pc)) else { continue };
        let next = pc.wrapping_add(A64_BYTES.into());
        match describe(word, pc).map(|descriptor| descriptor.branch) {
            None | Some(Some(Branch::ExceptionReturn)) => {}
            Some(None | Some(Branch::Call | Branch::IndirectCall)) => pending.push(next),
            Some(Some(Branch::Conditional { target })) => pending.extend([target, next]),
            Some(Some(Branch::Jump)) => pending.extend(jump_target(pc, word)),
            Some(Some(Branch::Return | Branch::IndirectJump)) => {
                exits.extend(JUMPS_BY_REGISTER.iter().find_map(|row| Some((pc, row.fields(word)?.get('n') as u8))))
            }
        }
    }
    exits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_move_from_another_register_loads_the_stack_pointer() {
        // mov sp, x4; mov sp, x29; add sp, sp, #16; mov x4, sp; cmp x4, #0
        let words = [0x9100_009f, 0x9100_03bf, 0x9100_43ff, 0x9100_03e4, 0xf100_009f];
        assert_eq!(words.map(loads_stack_pointer), [true, false, false, false, false]);
    }

    #[test]
    fn exits_are_found_on_every_path_but_not_in_callees_or_past_an_exception_return() {
        let code = [
            0x9400_0005, // bl 20
            0xb400_0065, // cbz x5, 16
            0xd69f_03e0, // eret
            0xd65f_03c0, // ret
            0x1400_0002, // b 24
            0xd65f_03c0, // ret
            0xb5ff_ff40, // cbnz x0, 0
            0xd61f_0120, // br x9
        ];
        assert_eq!(exits_from(0, |pc| code.get(pc as usize / 4).copied()), [(28, 9)]);
    }
}
