//! Single instructions against QEMU, live and recorded, and against their own descriptors.

mod descriptors;
pub mod generate;
mod ours;
mod qemu;
mod state;

use generate::Random;
use ours::Core;
use pmusim_isa::{describe, encoding_of, encodings};
use qemu::{Qemu, exclusion};
use state::{CODE, State, UNDEFINED};
use std::collections::BTreeMap;

/// How many states each defined word meets.
const TRIALS: u32 = 6;
/// Pairs of little-endian words: an instruction, and the [`digest`] of what QEMU made of its trials.
const RECORDED: &str = "tests/e2e/instructions/recorded.bin";

/// In each round, two words of every form, two near misses of it, and one word of any kind.
fn words(rounds: std::ops::Range<u64>) -> Vec<u32> {
    // One form covers all the system registers, and would hardly ever give these.
    const RARE: [u32; 7] = [0xd51b_4200, 0xd53b_4200, 0xd51b_4400, 0xd53b_4400, 0xd51b_4420, 0xd53b_4420, 0xd50b_7420];
    let mut words = Vec::new();
    for round in rounds {
        let random = &mut Random(round);
        for form in encodings() {
            words.extend([random.word(form), random.word(form), random.near_miss(form), random.near_miss(form)]);
            words.push(random.next() as u32);
        }
        words.extend(RARE.map(|word| word | (random.next() % 32) as u32));
    }
    words
}

fn comparable_words(rounds: std::ops::Range<u64>) -> Vec<u32> {
    words(rounds).into_iter().filter(|&word| exclusion(word).is_none()).collect()
}

fn trials(core: &mut Core, word: u32) -> Vec<State> {
    let count = if describe(word, CODE).is_some() { TRIALS } else { 1 };
    (0..count).map(|trial| generate::state(core, word, trial)).collect()
}

fn digest(results: &[State]) -> u32 {
    let bytes = results.iter().map(|state| state.to_bytes()).collect::<Vec<_>>().concat();
    bytes.as_chunks().0.iter().fold(0, |digest, chunk| Random(digest ^ u64::from_le_bytes(*chunk)).next()) as u32
}

fn form_of(word: u32) -> &'static str {
    encoding_of(word).map_or("undefined", |form| form.name)
}

/// Set `PMUSIM_ROUNDS` for a longer run.
#[test]
#[ignore = "needs qemu-aarch64 and the cross compiler"]
fn every_form_agrees_with_qemu() {
    const BATCH: u64 = 10;
    let rounds = std::env::var("PMUSIM_ROUNDS").map_or(100, |rounds| rounds.parse().expect("a number of rounds"));
    let (qemu, mut core) = (Qemu::new(), Core::new(true));
    let (mut cases, mut mismatches) = (0, BTreeMap::new());
    for first in (0..rounds).step_by(BATCH as usize) {
        let words = comparable_words(first..rounds.min(first + BATCH));
        let states: Vec<State> = words.into_iter().flat_map(|word| trials(&mut core, word)).collect();
        cases += states.len();
        for (before, theirs) in states.iter().zip(qemu.step(&states)) {
            let ours = core.step(before);
            if ours != theirs {
                mismatches.entry(form_of(before.word)).or_insert_with(|| (0, before.explain(&ours, &theirs))).0 += 1;
            }
        }
    }
    println!("{cases} cases of {} forms", encodings().count());
    for (form, (count, example)) in &mismatches {
        println!("{form}: {count} mismatches, such as {example}");
    }
    assert!(mismatches.is_empty());
}

/// Set `PMUSIM_RECORD` to write the file anew.
#[test]
#[ignore = "needs qemu-aarch64 and the cross compiler"]
fn the_recorded_results_are_qemus() {
    let path = pmusim_tests::repository().join(RECORDED);
    let recording = std::env::var_os("PMUSIM_RECORD").is_some();
    let words = if recording { comparable_words(0..16) } else { recorded().map(|(word, _)| word).collect() };
    let mut core = Core::new(true);
    let states: Vec<Vec<State>> = words.iter().map(|&word| trials(&mut core, word)).collect();
    let mut results = Qemu::new().step(&states.concat()).into_iter();
    let digests = states.iter().map(|trials| digest(&results.by_ref().take(trials.len()).collect::<Vec<_>>()));
    let bytes: Vec<u8> =
        words.iter().zip(digests).flat_map(|(&word, digest)| [word, digest]).flat_map(u32::to_le_bytes).collect();
    if recording {
        std::fs::write(&path, &bytes).unwrap();
    }
    assert!(std::fs::read(path).unwrap() == bytes, "QEMU's results differ from {RECORDED}");
}

fn recorded() -> impl Iterator<Item = (u32, u32)> {
    let bytes = std::fs::read(pmusim_tests::repository().join(RECORDED)).unwrap();
    let words: Vec<u32> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    (0..words.len() / 2).map(move |pair| (words[2 * pair], words[2 * pair + 1]))
}

#[test]
fn every_form_gives_the_results_recorded_from_qemu() {
    let mut core = Core::new(true);
    for (word, expected) in recorded() {
        let results: Vec<State> = trials(&mut core, word).iter().map(|before| core.step(before)).collect();
        assert_eq!(digest(&results), expected, "{word:08x} ({}): the live comparison shows more", form_of(word));
    }
    let words: Vec<u32> = recorded().map(|(word, _)| word).collect();
    for form in encodings().filter(|form| exclusion(form.bits | 1 << 5 & !form.mask).is_none()) {
        assert!(
            words.iter().any(|&word| word & form.mask == form.bits && encoding_of(word) == Some(form)),
            "{} is not recorded",
            form.name
        );
    }
}

#[test]
fn no_word_panics() {
    let mut core = Core::new(true);
    let random = &mut Random(1);
    let system = (0..1 << 17).map(|operands| 0xd500_0000 | operands << 5);
    for word in words(1000..1060).into_iter().chain((0..100_000).map(|_| random.next() as u32)).chain(system) {
        let before = generate::state(&mut core, word, 0);
        let after = core.step(&before);
        if describe(word, CODE).is_none() {
            assert_eq!(after, State { signal: UNDEFINED, ..before });
        }
    }
}

#[test]
fn a_core_without_cryptography_loses_those_instructions_alone() {
    let (mut with, mut without) = (Core::new(true), Core::new(false));
    for word in comparable_words(0..4) {
        let before = generate::state(&mut with, word, 0);
        let is_crypto = ["aes", "sha1", "sha256", "pmull (64"].iter().any(|name| form_of(word).starts_with(name));
        let expected = if is_crypto { State { signal: UNDEFINED, ..before } } else { with.step(&before) };
        assert_eq!(without.step(&before), expected, "{}", form_of(word));
    }
}
