//! A cycle-approximate Arm Cortex-A53 simulator that records every PMU event.
//!
//! [`Simulation`] runs a program, as `pmusim run` does. An [`Observer`] sees its records while it runs.
//!
//! ```
//! # fn main() -> Result<(), pmusim::Error> {
//! # let program = concat!(env!("CARGO_MANIFEST_DIR"), "/../workloads/matmul_naive.elf");
//! let mut options = pmusim::RunOptions::default();
//! options.program = Some(program.into());
//! options.function = Some("matmul".into());
//! let counts = pmusim::Simulation::with(options).options(["--set", "l1d.size=16KiB"]).run()?;
//! assert!(counts.event("L1D_CACHE_REFILL") > Some(0));
//! # Ok(())
//! # }
//! ```

mod api;
mod board;
mod boot;
mod booted_kernel;
mod checkpoint;
#[doc(hidden)]
pub mod cli;
mod comparable;
mod devices;
mod doctor;
mod document;
mod emulated_kernel;
#[cfg(test)]
mod fuzzing;
mod gdb;
mod inputs;
mod machine;
mod page_tables;
mod rtos;
mod run;
mod sweep;

pub use api::{BusTransaction, Counts, Error, EventRecord, Observer, Simulation, Stall};
pub use boot::{LoadMode, PlacedFile};
pub use pmusim_model::Event;
pub use run::{RunOptions, When};
