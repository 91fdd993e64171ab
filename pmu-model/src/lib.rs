//! What instructions cost on a Cortex-A53, and the events that they raise.
//! Internal to pmusim: this API may change in any release.

mod cause;
mod event;
pub mod record;

pub use cause::Cause;
pub use event::{Event, Fidelity};
