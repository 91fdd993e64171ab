//! Quantities and names as users type and read them. It knows nothing of the simulator.
//!
//! Internal to pmusim: this API may change in any release.

mod nearest;
mod printing;
pub mod units;

pub use nearest::{nearest, suggestion};
pub use printing::{escape, thousands};
