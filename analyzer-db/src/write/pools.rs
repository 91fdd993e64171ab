//! Which processes, and which threads, share one profile of their code, so that a run of thousands needs no more room
//! than a run of ten.
//!
//! A pool has a pid or a tid of its own. Counts that do not name code, such as samples, stay with each thread.

use super::catalog::{Catalog, WhoId};
use super::insert::{insert, row, sql};
use super::store::Store;
use crate::schema::{FIRST_POOL, FIRST_THREAD_POOL};
use indexmap::IndexMap;
use pmusim_model::record::Who;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// So many tasks that ran so long keep their own profiles, whatever their names.
const BUSIEST: (usize, u64) = (32, 10_000_000);
/// Of the tasks and pools that are left once namesakes are pooled, so many with at least so many cycles stay out of the
/// pool for all others.
const QUOTAS: [(usize, u64); 2] = [(24, 300_000), (256, 0)];

#[derive(Clone, Copy, Default)]
struct PoolRules {
    first_id: u32,
    /// If more than so many have one name, they are pooled.
    max_namesakes: usize,
    others: &'static str,
}

const PROCESSES: PoolRules = PoolRules { first_id: FIRST_POOL, max_namesakes: 8, others: "[other processes]" };
/// Workers mostly have their process's name.
const THREADS: PoolRules = PoolRules { first_id: FIRST_THREAD_POOL, max_namesakes: 24, others: "[other threads]" };

pub struct Pools {
    processes: TaskPools,
    /// A process's first thread is never among these.
    threads: TaskPools,
}

impl Pools {
    pub fn new() -> Pools {
        let [processes, threads] = [PROCESSES, THREADS].map(|rules| TaskPools { rules, ..TaskPools::default() });
        Pools { processes, threads }
    }

    pub fn name_process(&mut self, pid: u32, name: &str) {
        self.processes.name(pid, name);
    }

    pub fn end_process(&mut self, pid: u32) {
        self.processes.end(pid);
    }

    pub fn name_thread(&mut self, pid: u32, tid: u32, name: &str) {
        if tid != pid {
            self.threads.name(tid, name);
        }
    }

    pub fn end_thread(&mut self, pid: u32, tid: u32) {
        if tid != pid {
            self.threads.end(tid);
        }
    }

    /// The one under which this one's code is profiled. A pool of processes has one thread.
    pub fn holder(&self, who: Who) -> Who {
        match self.processes.holder(who.pid) {
            pool if self.processes.is_pool(pool) => Who { pid: pool, thread: pool, ..who },
            _ => Who { thread: self.threads.holder(who.thread), ..who },
        }
    }

    /// The holder of each `who`.
    pub fn holders(&self, catalog: &mut Catalog) -> Vec<WhoId> {
        let mut holders = Vec::new();
        while let Some(&who) = catalog.whos.get_index(holders.len()) {
            holders.push(catalog.who_id(self.holder(who)));
        }
        holders
    }

    /// Pools what has become too many, given the `cycles` that are profiled under each `who`. Says whether any of those
    /// now has another holder.
    pub fn choose(&mut self, cycles: &FxHashMap<WhoId, u64>, catalog: &Catalog, is_run_over: bool) -> bool {
        let cycles = || cycles.iter().map(|(&who, &cycles)| (catalog.who(who), cycles));
        self.processes.choose(&sums(cycles().map(|(who, cycles)| (who.pid, cycles))), is_run_over);
        let of_threads = cycles().map(|(who, cycles)| (self.holder(who), cycles));
        let of_threads =
            sums(of_threads.filter(|(who, _)| who.thread != who.pid).map(|(who, cycles)| (who.thread, cycles)));
        self.threads.choose(&of_threads, is_run_over);
        cycles().any(|(who, _)| self.holder(who) != who)
    }

    /// `catalog` must have every holder.
    pub fn write(&self, store: &Store, catalog: &Catalog) {
        for (name, &pid) in &self.processes.pools {
            insert(store, sql!("processes"), row! { pid, name });
            insert(store, sql!("threads"), row! { tid: pid, pid, name });
        }
        let names = FxHashMap::from_iter(self.threads.pools.iter().map(|(name, &tid)| (tid, name)));
        let pools = catalog.whos.iter().filter_map(|who| Some((who.thread, who.pid, *names.get(&who.thread)?)));
        BTreeSet::from_iter(pools)
            .into_iter()
            .for_each(|(tid, pid, name)| insert(store, sql!("threads"), row! { tid, pid, name }));
        self.processes.members().for_each(|(pid, pool)| insert(store, sql!("pooled_processes"), row! { pid, pool }));
        self.threads.members().for_each(|(tid, pool)| insert(store, sql!("pooled_threads"), row! { tid, pool }));
    }
}

fn sums(cycles: impl Iterator<Item = (u32, u64)>) -> FxHashMap<u32, u64> {
    let mut sums: FxHashMap<u32, u64> = FxHashMap::default();
    cycles.for_each(|(id, cycles)| *sums.entry(id).or_default() += cycles);
    sums
}

/// Of processes, or of threads.
#[derive(Default)]
struct TaskPools {
    rules: PoolRules,
    /// Of those that are in no pool.
    names: FxHashMap<u32, String>,
    ended: FxHashSet<u32>,
    /// The pool of each name.
    pools: IndexMap<String, u32>,
    /// The pool that each task, or earlier pool, has joined.
    joined: BTreeMap<u32, u32>,
    pools_made: u32,
}

impl TaskPools {
    fn name(&mut self, id: u32, name: &str) {
        self.names.insert(id, name.into());
        self.ended.remove(&id);
    }

    /// Until it ends, a task may yet change its name or grow busy.
    fn end(&mut self, id: u32) {
        self.ended.insert(id);
    }

    /// The id under which this one's code is profiled.
    fn holder(&self, id: u32) -> u32 {
        self.joined.get(&id).map_or(id, |&pool| self.holder(pool))
    }

    fn join(&mut self, id: u32, name: &str) {
        let pool = *self.pools.entry(name.into()).or_insert_with(|| {
            self.pools_made += 1;
            self.rules.first_id + self.pools_made - 1
        });
        self.joined.insert(id, pool);
        self.names.remove(&id);
        self.ended.remove(&id);
        self.pools.retain(|_, pool| *pool != id);
    }

    /// Pools what has become too many, given the cycles that are profiled under each id.
    fn choose(&mut self, cycles: &FxHashMap<u32, u64>, is_run_over: bool) {
        let is_over = |pools: &TaskPools, id: u32| id != 0 && (is_run_over || pools.ended.contains(&id));
        let mut rest = self.ranked(cycles);
        rest.retain(|&(id, _)| is_over(self, id) && !self.is_pool(id));
        let busiest = rest.iter().take(BUSIEST.0).take_while(|(_, cycles)| *cycles >= BUSIEST.1);
        let busiest = FxHashSet::from_iter(busiest.map(|(id, _)| *id));

        let mut by_name: BTreeMap<String, Vec<u32>> = BTreeMap::new();
        for (id, _) in rest.into_iter().filter(|(id, _)| !busiest.contains(id)) {
            by_name.entry(self.names.get(&id).map_or(self.rules.others, String::as_str).into()).or_default().push(id);
        }
        for (name, ids) in by_name {
            if ids.len() > self.rules.max_namesakes || self.pools.contains_key(&name) {
                ids.into_iter().for_each(|id| self.join(id, &name));
            }
        }

        let (mut quotas, others) = (QUOTAS, self.pools.get(self.rules.others).copied());
        for (id, cycles) in self.ranked(cycles) {
            if (is_over(self, id) || self.is_pool(id)) && !busiest.contains(&id) && Some(id) != others {
                match quotas.iter_mut().find(|(_, least)| cycles >= *least) {
                    Some((room, _)) if *room > 0 => *room -= 1,
                    _ => self.join(id, self.rules.others),
                }
            }
        }
    }

    fn is_pool(&self, id: u32) -> bool {
        (self.rules.first_id..self.rules.first_id + self.pools_made).contains(&id)
    }

    /// Each holder with its cycles, the most first.
    fn ranked(&self, cycles: &FxHashMap<u32, u64>) -> Vec<(u32, u64)> {
        let mut ranked = Vec::from_iter(sums(cycles.iter().map(|(&id, &cycles)| (self.holder(id), cycles))));
        ranked.sort_unstable_by_key(|&(id, cycles)| (Reverse(cycles), id));
        ranked
    }

    /// Each task that is in a pool, with that pool.
    fn members(&self) -> impl Iterator<Item = (u32, u32)> {
        self.joined.keys().filter(|&&id| !self.is_pool(id)).map(|&id| (id, self.holder(id)))
    }
}
