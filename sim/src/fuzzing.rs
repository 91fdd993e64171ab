//! Damages files, for the property tests of their readers.

use proptest::prelude::*;
use proptest::sample::Index;
use std::sync::LazyLock;

pub static SEEDED: LazyLock<ProptestConfig> = LazyLock::new(|| ProptestConfig {
    cases: 500,
    rng_seed: prop::test_runner::RngSeed::Fixed(1),
    ..Default::default()
});

/// Bytes to change, and where to cut the file short.
pub type Damage = (Vec<(Index, u8)>, Option<Index>);

pub fn damage() -> impl Strategy<Value = Damage> {
    let byte = prop_oneof![Just(0), Just(0xff), 0..4u8, any::<u8>()];
    (prop::collection::vec((any::<Index>(), byte), 1..8), prop::option::weighted(0.2, any::<Index>()))
}

pub fn damaged(mut bytes: Vec<u8>, (changes, cut): &Damage) -> Vec<u8> {
    changes.iter().for_each(|(place, value)| *place.get_mut(&mut bytes) = *value);
    bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
    bytes
}
