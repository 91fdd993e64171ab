//! The queue of threads that wait for a core.

use crate::checkpoint::StoredAs;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct ReadyQueue {
    places: BTreeMap<u32, u64>,
    /// A core, with the place and the id of a thread that may run on it.
    by_core: BTreeSet<(usize, u64, u32)>,
    next_place: u64,
}

fn cores_in(affinity: u64) -> impl Iterator<Item = usize> {
    (0..affinity.checked_ilog2().map_or(0, |last| last as usize + 1)).filter(move |core| affinity >> core & 1 != 0)
}

impl ReadyQueue {
    pub fn push(&mut self, id: u32, affinity: u64) {
        self.places.insert(id, self.next_place);
        self.next_place += 1;
        self.change_affinity(id, 0, affinity);
    }

    pub fn remove(&mut self, id: u32, affinity: u64) {
        self.change_affinity(id, affinity, 0);
        self.places.remove(&id);
    }

    /// The thread, if it is queued, keeps its place.
    pub fn change_affinity(&mut self, id: u32, old: u64, new: u64) {
        let Some(&place) = self.places.get(&id) else { return };
        for core in cores_in(old) {
            self.by_core.remove(&(core, place, id));
        }
        self.by_core.extend(cores_in(new).map(|core| (core, place, id)));
    }

    /// The place and the id of the first thread that may run on `core`.
    pub fn first_for(&self, core: usize) -> Option<(u64, u32)> {
        self.by_core.range((core, 0, 0)..(core + 1, 0, 0)).next().map(|&(_, place, id)| (place, id))
    }
}

/// Only the order is stored. The threads then give their affinities again.
impl StoredAs<Vec<u32>> for ReadyQueue {
    fn to_stored(&self) -> Vec<u32> {
        self.places.iter().map(|(&id, &place)| (place, id)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    fn from_stored(order: Vec<u32>) -> anyhow::Result<ReadyQueue> {
        let mut queue = ReadyQueue::default();
        order.into_iter().for_each(|id| queue.push(id, 0));
        Ok(queue)
    }
}
