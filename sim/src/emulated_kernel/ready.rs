//! The queue of threads that wait for a core.

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// A checkpoint holds only the order.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<u32>", into = "Vec<u32>")]
pub struct Ready {
    places: BTreeMap<u32, u64>,
    /// A core, with the place and the id of a thread that may run on it.
    by_core: BTreeSet<(usize, u64, u32)>,
    next_place: u64,
}

fn cores_in(affinity: u64) -> impl Iterator<Item = usize> {
    (0..affinity.checked_ilog2().map_or(0, |last| last as usize + 1)).filter(move |core| affinity >> core & 1 != 0)
}

impl Ready {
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

impl From<Vec<u32>> for Ready {
    fn from(order: Vec<u32>) -> Ready {
        Ready { next_place: order.len() as u64, places: order.into_iter().zip(0..).collect(), ..Ready::default() }
    }
}

impl From<Ready> for Vec<u32> {
    fn from(ready: Ready) -> Vec<u32> {
        ready.places.into_iter().map(|(id, place)| (place, id)).collect::<BTreeMap<_, _>>().into_values().collect()
    }
}
