//! An open-addressed map from non-zero keys to node numbers, small enough to inline into the hot loop.

use super::NodeId;

const FIRST_CAPACITY: usize = 1 << 10;

#[derive(Clone, Copy, Default)]
#[repr(Rust, packed(4))]
struct Entry {
    key: u64,
    node: NodeId,
}

pub(super) struct Table {
    /// A power of two of them, at most half in use.
    entries: Vec<Entry>,
    used: usize,
}

impl Default for Table {
    fn default() -> Table {
        Table { entries: vec![Entry::default(); FIRST_CAPACITY], used: 0 }
    }
}

impl Table {
    /// Where `key` is, or else where it would go.
    #[inline(always)]
    fn place(&self, key: u64) -> usize {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        let mask = self.entries.len() - 1;
        let mut place = (key.wrapping_mul(GOLDEN_RATIO) >> mask.leading_zeros()) as usize;
        while self.entries[place].key != key && self.entries[place].key != 0 {
            place = (place + 1) & mask;
        }
        place
    }

    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<NodeId> {
        let entry = self.entries[self.place(key)];
        (entry.key != 0).then_some(entry.node)
    }

    pub fn insert(&mut self, key: u64, node: NodeId) {
        self.used += 1;
        if 2 * self.used > self.entries.len() {
            let larger = vec![Entry::default(); 2 * self.entries.len()];
            for entry in std::mem::replace(&mut self.entries, larger) {
                self.put(entry);
            }
        }
        self.put(Entry { key, node });
    }

    fn put(&mut self, entry: Entry) {
        let place = self.place(entry.key);
        self.entries[place] = entry;
    }
}
