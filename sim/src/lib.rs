//! A cycle-approximate Arm Cortex-A53 simulator that records every PMU event.

#[doc(hidden)]
pub mod board;
#[doc(hidden)]
pub mod boot;
#[doc(hidden)]
pub mod devices;
#[doc(hidden)]
pub mod document;
#[doc(hidden)]
pub mod linux;
