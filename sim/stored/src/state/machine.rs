//! The whole, and each core.

use super::{
    Bytes, Checker, CoreChart, Devices, Doctor, Kernel, PendingInterrupt, Pmu, Psci, Semihosting, StartState, Tracker,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub program: Identity,
    pub board: String,
    pub timing_tag: String,
    pub instructions: u64,
    pub just_started: Vec<String>,
    pub turn: Turn,
    pub cores: Vec<Core>,
    pub devices: Devices,
    pub delays: super::Delays,
    pub guest: Guest,
    pub doctor: Doctor,
    pub tasks: super::Tasks,
    pub modules: Vec<MappedFile>,
    pub allocators: Allocators,
    pub checker: Option<Checker>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Allocators {
    /// The process, the start, the end, the caller, and whether it is a mapping. There may be millions.
    pub blocks: Vec<(u32, u64, u64, u64, bool)>,
    /// By process, and the PC and stack pointer with which they are to return.
    pub calls: Vec<((u32, u64, u64), AllocatorCall)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct AllocatorCall {
    /// `None` if it passes on the block of another allocator.
    pub bytes: Option<u64>,
    /// Where it is to leave the block's address, unless it returns that.
    pub pointer: Option<u64>,
    pub is_mapping: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub path: String,
    pub sha256: String,
    pub inputs: BTreeMap<String, String>,
    pub saved_at: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Turn {
    pub core: usize,
    pub attention: u64,
    pub at_boundary: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Guest {
    System(System),
    Process(Kernel),
}

#[derive(Serialize, Deserialize)]
pub struct System {
    pub psci: Option<Psci>,
    pub semihosting: Semihosting,
    pub kernel: Option<Tracker>,
}

#[derive(Serialize, Deserialize)]
pub struct MappedFile {
    pub path: String,
    pub start: u64,
    pub end: u64,
    pub bias: u64,
    pub bytes: Bytes,
}

#[derive(Serialize, Deserialize)]
pub struct Core {
    pub cpu: CpuState,
    pub activity: Activity,
    pub pid: u32,
    pub thread: u32,
    pub retired: u64,
    pub pmu: Pmu,
    pub ram_errors: Vec<RamError>,
    pub start: StartState,
    pub debts: Debts,
    pub interrupts: InterruptLog,
    pub evidence: Evidence,
    pub chart: CoreChart,
    pub totals: BTreeMap<String, u64>,
}

#[derive(Serialize, Deserialize)]
pub struct CpuState {
    pub general: [u64; 32],
    pub vectors: [u128; 32],
    pub pc: u64,
    pub pstate: u64,
    pub fpcr: u32,
    pub fpsr: u32,
    pub event: bool,
    pub monitor: Option<Monitor>,
    pub store_exclusive_failed: bool,
    pub system: Vec<(u16, u64)>,
}

#[derive(Serialize, Deserialize)]
pub struct Monitor {
    pub address: u64,
    pub physical: u64,
    pub bytes: u8,
    pub value: u128,
}

#[derive(Serialize, Deserialize)]
pub enum Activity {
    Running,
    WaitingForInterrupt,
    WaitingForEvent,
    NoThread,
    Suspended,
    Off,
}

#[derive(Serialize, Deserialize)]
pub struct RamError {
    pub cycle: u64,
    pub core: usize,
    pub ram: CoreRam,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CoreRam {
    L1i,
    L1d,
    Tlb,
}

#[derive(Serialize, Deserialize)]
pub struct Debts {
    pub unpaid: Vec<Debt>,
}

#[derive(Serialize, Deserialize)]
pub struct Debt {
    pub cycles: u64,
    pub caller: Option<KernelCaller>,
}

#[derive(Serialize, Deserialize)]
pub struct KernelCaller {
    pub pid: u32,
    pub thread: u32,
    pub pc: u64,
    pub sp: u64,
}

#[derive(Serialize, Deserialize)]
pub struct InterruptLog {
    pub open: Vec<OpenInterrupt>,
}

#[derive(Serialize, Deserialize)]
pub struct OpenInterrupt {
    pub taken: TakenInterrupt,
    pub nested: u32,
}

#[derive(Serialize, Deserialize)]
pub struct TakenInterrupt {
    pub pending: PendingInterrupt,
    pub cycle: u64,
    pub pc: u64,
    pub recorded: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Evidence {
    pub parked_in: Option<EndlessLoop>,
    pub fault: Option<OpenFault>,
}

#[derive(Serialize, Deserialize)]
pub struct EndlessLoop {
    pub branch: u64,
    pub word: u32,
}

#[derive(Serialize, Deserialize)]
pub struct OpenFault {
    pub what: String,
    pub pc: u64,
    pub registers: Vec<u64>,
    pub frame: Option<HandlerFrame>,
    pub nested: Vec<u64>,
    pub further_faults: u64,
}

#[derive(Serialize, Deserialize)]
pub struct HandlerFrame {
    pub start: u64,
    pub is_in_use: bool,
}
