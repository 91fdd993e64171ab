//! A cycle-approximate Arm Cortex-A53 simulator that records every PMU event.

#[doc(hidden)]
pub mod linux;
