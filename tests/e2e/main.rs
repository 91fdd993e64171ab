//! End-to-end tests through the `pmusim` binary.

mod analyzer;
mod bare_metal_c;
mod boards;
mod checkpoints;
mod database;
mod doctor;
mod doctor_linux;
mod endings;
mod events;
mod formats;
mod gdb;
mod instructions;
mod kernel;
mod large_inputs;
mod linux_against_qemu;
mod linux_programs;
mod manual;
mod pmu;
mod profiles;
mod rules;
mod silicon;
mod stretches;
mod sweeps;
mod system;
mod view;
mod workloads;
