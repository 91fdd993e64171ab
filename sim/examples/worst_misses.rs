//! Watches a program as it runs, and prints the five instructions that miss the L1 data cache most.
//!
//!     cargo run --release --example worst_misses -- workloads/matmul_naive.elf

use pmusim::{EventRecord, Observer, Simulation};
use std::collections::HashMap;
use std::error::Error;

#[derive(Default)]
struct Misses(HashMap<u64, u64>);

impl Observer for Misses {
    fn event(&mut self, record: &EventRecord) {
        if record.event == "L1D_CACHE_REFILL" {
            *self.0.entry(record.pc).or_default() += record.count;
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut words = std::env::args_os().skip(1);
    let program = words.next().ok_or("usage: worst_misses PROGRAM [OPTIONS OF `pmusim run`]")?;
    let mut misses = Misses::default();
    let counts = Simulation::new(program).options(words).observe(&mut misses)?;

    let mut worst: Vec<_> = misses.0.into_iter().map(|(pc, count)| (count, pc)).collect();
    worst.sort();
    for (count, pc) in worst.iter().rev().take(5) {
        println!("{count:>10} misses at {pc:#x}");
    }
    println!("{:>10} in all, over {} cycles", counts.event("L1D_CACHE_REFILL").unwrap_or(0), counts.cycles());
    Ok(())
}
