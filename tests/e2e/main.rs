//! End-to-end tests through the `pmusim` binary.

mod boards;
mod doctor;
mod events;
mod pmu;
mod workloads;
