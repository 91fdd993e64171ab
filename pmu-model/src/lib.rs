//! What instructions cost on a Cortex-A53, and the events that they raise.
//! Internal to pmusim: this API may change in any release.

mod cause;
mod cluster;
mod config;
mod control;
mod core;
mod cycle;
mod demands;
mod event;
mod history;
mod implied;
pub mod layout;
mod ledger;
mod memo;
mod memory;
mod oracle;
mod pipeline;
pub mod pmu;
mod predictor;
pub mod record;
mod totals;
mod warmer;

pub use cause::Cause;
pub use cluster::{BadTimingState, Cluster, Diversion, Upkeep};
pub use config::Config;
pub use cycle::{Cycle, Cycles};
pub use event::{Event, Fidelity};
pub use history::PresentTables;
pub use implied::BusClock;
pub use memo::MAX_CORES;
pub use pmusim_isa::VirtualAddress;
pub use record::Records;
pub use totals::{CostId, Totals};
