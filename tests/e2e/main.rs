//! End-to-end tests through the `pmusim` binary.

mod boards;
