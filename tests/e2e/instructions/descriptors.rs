//! A descriptor must tell the truth about registers, since the timing model believes it.

use super::generate::{self, Random};
use super::ours::Core;
use super::state::{CODE, RETIRED, State};
use super::{comparable_words, form_of};
use pmusim_isa::{Descriptor, Reg, describe};
use std::collections::BTreeMap;

fn registers() -> impl Iterator<Item = Reg> {
    (0..32).map(Reg::general).chain((0..32).map(Reg::vector)).chain([Reg::FLAGS])
}

fn get(state: &State, reg: Reg) -> u128 {
    match reg.index() {
        number @ ..32 => state.x[number].into(),
        number @ ..64 => state.v[number - 32],
        _ => (state.nzcv >> 28).into(),
    }
}

fn set(state: &mut State, reg: Reg, value: u128) {
    match reg.index() {
        number @ ..32 => state.x[number] = value as u64,
        number @ ..64 => state.v[number - 32] = value,
        _ => state.nzcv = (value as u32) << 28,
    }
}

fn is_written(descriptor: &Descriptor, reg: Reg) -> bool {
    descriptor.writes.contains(&reg) || descriptor.writeback == Some(reg)
}

/// Calls `check` with each trial that retires, and its result.
fn for_each_trial(mut check: impl FnMut(&mut Core, &Descriptor, &State, &State)) {
    let mut core = Core::new(true);
    for word in comparable_words(100..140) {
        let Some(descriptor) = describe(word, CODE) else { continue };
        let before = generate::state(&mut core, word, 0);
        let after = core.step(&before);
        if after.signal == RETIRED {
            check(&mut core, &descriptor, &before, &after);
        }
    }
}

#[test]
fn only_declared_results_change() {
    for_each_trial(|_, descriptor, before, after| {
        let name = form_of(before.word);
        for reg in registers().filter(|&reg| get(before, reg) != get(after, reg)) {
            assert!(is_written(descriptor, reg), "{:08x} ({name}) changes {reg:?}", before.word);
        }
        assert!(descriptor.access.is_some() || before.memory == after.memory, "{name} changes memory");
        assert!(descriptor.branch.is_some() || after.pc == CODE + 4, "{name} branches");
    });
}

#[test]
fn only_declared_sources_matter() {
    let random = &mut Random(0);
    for_each_trial(|core, descriptor, before, after| {
        let (mut disturbed, mut expected) = (*before, *after);
        for reg in registers().filter(|&reg| descriptor.reads.iter().all(|source| source.reg != reg)) {
            let noise = u128::from(random.next()) << 64 | u128::from(random.next());
            set(&mut disturbed, reg, noise);
            if !is_written(descriptor, reg) {
                set(&mut expected, reg, noise);
            }
        }
        let actual = core.step(&disturbed);
        assert!(actual == expected, "{}: {}", form_of(before.word), disturbed.explain(&actual, &expected));
    });
}

/// A needless source would make the model wait for it.
#[test]
fn each_declared_source_matters_somewhere_in_its_form() {
    let random = &mut Random(0);
    let mut matters = BTreeMap::new();
    for_each_trial(|core, descriptor, before, after| {
        for (position, source) in descriptor.reads.iter().enumerate() {
            let mut disturbed = *before;
            set(&mut disturbed, source.reg, u128::from(random.next()) << 64 | u128::from(random.next()));
            let mut actual = core.step(&disturbed);
            if !is_written(descriptor, source.reg) {
                set(&mut actual, source.reg, get(after, source.reg));
            }
            *matters.entry((form_of(before.word), position)).or_insert(false) |= actual != *after;
        }
    });
    matters.retain(|_, matters| !*matters);
    assert!(matters.is_empty(), "{matters:?}");
}
