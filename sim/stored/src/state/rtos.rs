//! The tasks of a real-time kernel.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize)]
pub struct Tasks {
    pub known: BTreeMap<u64, Task>,
    pub running: [Option<u64>; 4],
    pub threads_made: u32,
    pub only_core: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub thread: u32,
    pub name: String,
    pub core: usize,
    pub registers: TaskRegisters,
    pub link: u64,
    pub is_in_switch: bool,
    pub left_by_exception_return: bool,
    pub saved_stack: Option<u64>,
    pub state: TaskState,
    pub state_address: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct TaskRegisters {
    pub pc: u64,
    pub x: [u64; 31],
    pub sp: u64,
    pub pstate: u64,
    pub v: [u128; 32],
    pub fpsr: u64,
    pub fpcr: u64,
}

#[derive(Serialize, Deserialize)]
pub enum TaskState {
    Unknown,
    Ready,
    Blocked,
    Ended,
    Unlisted,
}
