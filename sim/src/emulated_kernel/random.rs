//! The only source of chance that a guest meets: SplitMix64, so that runs repeat.

use crate::checkpoint::StoredAs;

#[derive(Clone, Debug, Default)]
pub struct GuestRandom(pub u64);

impl StoredAs<u64> for GuestRandom {
    fn to_stored(&self) -> u64 {
        self.0
    }

    fn from_stored(state: u64) -> anyhow::Result<GuestRandom> {
        Ok(GuestRandom(state))
    }
}

impl GuestRandom {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    pub fn fill(&mut self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(8) {
            chunk.copy_from_slice(&self.next().to_le_bytes()[..chunk.len()]);
        }
    }
}
