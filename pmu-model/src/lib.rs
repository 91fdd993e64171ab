//! What instructions cost on a Cortex-A53, and the events that they raise.
//! Internal to pmusim: this API may change in any release.

mod cause;
mod config;
mod event;
mod foreign;
pub mod pmu;
pub mod record;
mod totals;
pub mod units;

pub use cause::Cause;
pub use config::{Config, ConfigError};
pub use event::{Event, Fidelity, UnknownEvent};
pub use record::Records;
pub use totals::Totals;
