//! End-to-end tests through the `pmusim` binary.

mod bare_metal_c;
mod analyzer;
mod boards;
mod doctor;
mod events;
mod pmu;
mod workloads;
mod checkpoints;
mod endings;
mod gdb;
mod rules;
mod stretches;
mod sweeps;
mod kernel;
mod instructions;
mod system;
