//! Rules for loads and stores that hit.

use super::integer::{ALU, WRITE_BACK};
use super::rule::{Adder, Path, Rule, traits};
use super::variant::{Variant, beats};
use super::vector::ARITHMETIC;
use pmusim_isa::{Access, AccessKind, Descriptor, RegisterLayout, Role};

pub(super) const DATA_NEEDED: u8 = WRITE_BACK;
pub(super) const VECTOR_DATA_NEEDED: u8 = ARITHMETIC + 1;
/// The cycles from a store's last beat to the first load that can read its bytes.
pub(super) const FORWARDING_DELAY: u8 = 2;

/// When a register is ready, counted from the beat that completes it.
const LOADED: u8 = WRITE_BACK + 1;

/// When a written-back base is ready, counted from the last beat. Adding a register to it takes an ALU.
pub(super) fn base_ready(descriptor: &Descriptor) -> u8 {
    if descriptor.reads.iter().any(|source| source.role == Role::Increment) { ALU } else { 1 }
}

pub(super) fn rule(descriptor: &Descriptor, access: &Access, variant: Variant) -> Rule {
    let replays = u8::from(variant.has(Variant::EXTRA_BEAT));
    let rule = Rule { replays, ..Rule::new(0, LOADED, Path::Load) }.one_per_cycle(traits::MEMORY);
    let beating = rule.cycles(beats(access, Variant(0)));
    match access.kind {
        AccessKind::Load if descriptor.uses_vectors() => vector_load(beating, access),
        AccessKind::Store if descriptor.uses_vectors() => vector_store(beating, access),
        AccessKind::Load => load(beating, access),
        AccessKind::Store => beating,
        _ => rule,
    }
}

fn load(rule: Rule, access: &Access) -> Rule {
    let whole_words = access.bytes == 8 * access.registers;
    let path = if whole_words && rule.replays == 0 { Path::Pointer } else { Path::Load };
    let rule = Rule { ready: rule.cycles - 1 + LOADED, step: u8::from(whole_words), path, ..rule };
    match (access.registers, whole_words) {
        (1, _) => rule,
        (_, true) => rule.first_slot(),
        (_, false) => rule.alone(),
    }
}

/// A cycle moves elements of at most two registers. Three or four interleaved narrow ones take a cycle more.
fn structure_cycles(beats: u8, access: &Access, widest_slow_element: u8) -> u8 {
    match access.shape {
        RegisterLayout::Lane | RegisterLayout::Replicate => beats.max(access.registers.div_ceil(2)),
        RegisterLayout::Interleaved => {
            beats + u8::from(access.registers > 2 && access.element_bytes <= widest_slow_element)
        }
        RegisterLayout::Single | RegisterLayout::Pair | RegisterLayout::Consecutive => beats,
    }
}

fn vector_load(rule: Rule, access: &Access) -> Rule {
    let cycles = structure_cycles(rule.cycles, access, 2);
    let in_turn = matches!(access.shape, RegisterLayout::Pair | RegisterLayout::Consecutive);
    let step = if in_turn { cycles / access.registers } else { 0 };
    // `ldr` and `ldp` carry a misaligned beat's spare bytes over to the next. `ld1` to `ld4` read each beat twice.
    let replays = rule.replays
        * if matches!(access.shape, RegisterLayout::Consecutive | RegisterLayout::Interleaved) {
            rule.cycles
        } else {
            1
        };
    let rule =
        Rule { cycles, replays, ready: cycles - 1 + LOADED, step, path: Path::Vector, adder: Adder::Avoids, ..rule };
    let rule = Rule { writes_part: access.shape == RegisterLayout::Lane, ..rule };
    match access.shape {
        _ if cycles > 1 => rule.alone(),
        RegisterLayout::Lane => rule.being(traits::LANE_LOAD).excluding(traits::INSERT),
        _ => rule,
    }
}

fn vector_store(rule: Rule, access: &Access) -> Rule {
    let step = u8::from(access.shape != RegisterLayout::Interleaved && access.bytes == 16 * access.registers);
    let rule = Rule { cycles: structure_cycles(rule.cycles, access, 4), step, ..rule };
    if access.bytes > 8 { rule.first_slot().excluding(traits::VECTOR) } else { rule }
}
