//! Rules for loads and stores that hit.

use super::integer::WRITE_BACK;
use super::rule::{Adder, Path, Rule, traits};
use super::variant::{Variant, beats};
use pmusim_isa::{Access, AccessKind, Descriptor, Shape};

pub(super) const DATA_NEEDED: u8 = WRITE_BACK;
pub(super) const VECTOR_DATA_NEEDED: u8 = 2;
pub(super) const INCREMENT_NEEDED: u8 = 0;
/// When a written-back base register is ready.
pub(super) const BASE_READY: u8 = 1;
/// The cycles from a store's last beat to the first load that can read its bytes.
pub(super) const FORWARDING_DELAY: u8 = 2;

/// When a register is ready, counted from the beat that completes it.
const LOADED: u8 = WRITE_BACK + 1;
const VECTOR_LOADED: u8 = 3;

pub(super) fn rule(descriptor: &Descriptor, access: &Access, variant: Variant) -> Rule {
    let rule = Rule::new(0, LOADED, Path::Load).one_per_cycle(traits::MEMORY);
    let extra = u8::from(variant.has(Variant::EXTRA_BEAT));
    match access.kind {
        AccessKind::Load if descriptor.uses_vectors() => vector_load(rule, access, extra),
        AccessKind::Store if descriptor.uses_vectors() => vector_store(rule, access, extra),
        AccessKind::Load => {
            let cycles = beats(access, variant);
            let whole_words = access.bytes == 8 * access.registers;
            let path = if whole_words && extra == 0 { Path::Pointer } else { Path::Load };
            let rule = Rule { cycles, ready: cycles - 1 + LOADED, step: u8::from(whole_words), path, ..rule };
            if access.registers == 2 && !whole_words { rule.alone() } else { rule }
        }
        AccessKind::Store => rule.cycles(beats(access, variant)),
        _ => rule,
    }
}

/// Three and four narrow structures do not fill whole beats, which takes one cycle more.
fn shuffle_cycles(access: &Access, widest_slow_element: u8) -> u8 {
    let awkward = access.registers > 2 && access.element_bytes <= widest_slow_element;
    u8::from(access.shape == Shape::Interleaved && awkward)
}

fn vector_load(rule: Rule, access: &Access, extra: u8) -> Rule {
    let by_element = matches!(access.shape, Shape::Lane | Shape::Replicate);
    let mut cycles = beats(access, Variant(0)) + shuffle_cycles(access, 2);
    if by_element {
        cycles = cycles.max(access.registers.div_ceil(2));
    }
    let step = if by_element || access.shape == Shape::Interleaved { 0 } else { cycles / access.registers };
    let ready = cycles + extra - 1 + VECTOR_LOADED;
    let rule = Rule { cycles: cycles + extra, ready, step, path: Path::Vector, adder: Adder::Avoids, ..rule };
    match access.shape {
        _ if cycles > 1 => rule.alone(),
        Shape::Lane => rule.one_per_cycle(traits::LANE),
        _ => rule,
    }
}

fn vector_store(rule: Rule, access: &Access, extra: u8) -> Rule {
    let mut cycles = beats(access, Variant(0)) + shuffle_cycles(access, 4);
    if access.shape == Shape::Lane {
        cycles = cycles.max(access.registers.div_ceil(2));
    }
    let step = u8::from(access.shape != Shape::Interleaved && access.bytes == 16 * access.registers);
    let rule = Rule { cycles: cycles + extra, step, ..rule };
    if access.bytes > 8 { rule.first_slot().excluding(traits::VECTOR) } else { rule }
}
