//! End-to-end tests through the `pmusim` binary.

mod analyzer;
mod bare_metal_c;
mod boards;
mod checkpoints;
mod doctor;
mod doctor_linux;
mod endings;
mod events;
mod gdb;
mod instructions;
mod kernel;
mod manual;
mod kernel;
mod pmu;
mod rules;
mod stretches;
mod sweeps;
mod system;
mod view;
mod silicon;
mod workloads;
