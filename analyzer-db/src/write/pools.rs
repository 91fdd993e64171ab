//! Which processes share one profile of their code, so that a run of thousands needs no more room than a run of ten.
//!
//! A pool has a pid of its own. Counts that do not name code, such as samples, stay with each process.

use super::catalog::{Catalog, WhoId};
use super::insert::{insert, row, sql};
use super::store::Store;
use crate::schema::FIRST_POOL;
use indexmap::IndexMap;
use pmusim_model::record::Who;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const OTHERS: &str = "[other processes]";
/// So many processes that ran so long keep their own profiles, whatever their names.
const BUSIEST: (usize, u64) = (32, 10_000_000);
/// If more of the rest have one name, they are pooled.
const MAX_NAMESAKES: usize = 8;
/// Of the processes and pools then left, so many with at least so many cycles stay out of the pool for all others.
const QUOTAS: [(usize, u64); 2] = [(24, 300_000), (256, 0)];

#[derive(Default)]
pub struct Pools {
    /// Of the processes that are in no pool.
    names: FxHashMap<u32, String>,
    ended: FxHashSet<u32>,
    /// The pool of each name.
    pools: IndexMap<String, u32>,
    /// The pool that each process, or earlier pool, has joined.
    joined: BTreeMap<u32, u32>,
    pools_made: u32,
}

impl Pools {
    pub fn name(&mut self, pid: u32, name: &str) {
        self.names.insert(pid, name.into());
        self.ended.remove(&pid);
    }

    /// Until it ends, a process may yet change its name or grow busy.
    pub fn end(&mut self, pid: u32) {
        self.ended.insert(pid);
    }

    /// The pid under which this one's code is profiled.
    pub fn holder(&self, pid: u32) -> u32 {
        self.joined.get(&pid).map_or(pid, |&pool| self.holder(pool))
    }

    /// For each `who`, the one under which its code is profiled.
    pub fn holders(&self, catalog: &mut Catalog) -> Vec<WhoId> {
        let mut holders = Vec::new();
        while let Some(&who) = catalog.whos.get_index(holders.len()) {
            holders.push(catalog.who_id(Who { pid: self.holder(who.pid), ..who }));
        }
        holders
    }

    fn join(&mut self, pid: u32, name: &str) {
        let pool = *self.pools.entry(name.into()).or_insert_with(|| {
            self.pools_made += 1;
            FIRST_POOL + self.pools_made - 1
        });
        self.joined.insert(pid, pool);
        self.names.remove(&pid);
        self.ended.remove(&pid);
        self.pools.retain(|_, pool| *pool != pid);
    }

    /// Pools what has become too many, given the cycles that are profiled under each pid.
    pub fn choose(&mut self, cycles: &FxHashMap<u32, u64>, is_run_over: bool) {
        let is_over = |pools: &Pools, pid: u32| pid != 0 && (is_run_over || pools.ended.contains(&pid));
        let mut rest = self.ranked(cycles);
        rest.retain(|&(pid, _)| is_over(self, pid) && !self.is_pool(pid));
        let busiest = rest.iter().take(BUSIEST.0).take_while(|(_, cycles)| *cycles >= BUSIEST.1);
        let busiest = FxHashSet::from_iter(busiest.map(|(pid, _)| *pid));

        let mut by_name: BTreeMap<String, Vec<u32>> = BTreeMap::new();
        for (pid, _) in rest.into_iter().filter(|(pid, _)| !busiest.contains(pid)) {
            by_name.entry(self.names.get(&pid).map_or(OTHERS, String::as_str).into()).or_default().push(pid);
        }
        for (name, pids) in by_name {
            if pids.len() > MAX_NAMESAKES || self.pools.contains_key(&name) {
                pids.into_iter().for_each(|pid| self.join(pid, &name));
            }
        }

        let (mut quotas, others) = (QUOTAS, self.pools.get(OTHERS).copied());
        for (pid, cycles) in self.ranked(cycles) {
            if (is_over(self, pid) || self.is_pool(pid)) && !busiest.contains(&pid) && Some(pid) != others {
                match quotas.iter_mut().find(|(_, least)| cycles >= *least) {
                    Some((room, _)) if *room > 0 => *room -= 1,
                    _ => self.join(pid, OTHERS),
                }
            }
        }
    }

    fn is_pool(&self, pid: u32) -> bool {
        (FIRST_POOL..FIRST_POOL + self.pools_made).contains(&pid)
    }

    /// Each holder with its cycles, the most first.
    fn ranked(&self, cycles: &FxHashMap<u32, u64>) -> Vec<(u32, u64)> {
        let mut sums: FxHashMap<u32, u64> = FxHashMap::default();
        cycles.iter().for_each(|(&pid, cycles)| *sums.entry(self.holder(pid)).or_default() += cycles);
        let mut ranked = Vec::from_iter(sums);
        ranked.sort_unstable_by_key(|&(pid, cycles)| (Reverse(cycles), pid));
        ranked
    }

    pub fn write(&self, store: &Store) {
        for (name, &pid) in &self.pools {
            insert(store, sql!("processes"), row! { pid, name });
        }
        let members = self.joined.keys().filter(|&&pid| !self.is_pool(pid));
        members.for_each(|&pid| insert(store, sql!("pooled_processes"), row! { pid, pool: self.holder(pid) }))
    }
}
