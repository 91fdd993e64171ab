//! The GICs, and what interrupts wait for.

use super::PendingInterrupt;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct GicInterrupt {
    pub enabled: bool,
    pub group1: bool,
    pub group_modifier: bool,
    pub edge_triggered: bool,
    pub high: bool,
    pub latched: u8,
    pub active: bool,
    pub priority: u8,
    pub targets: u8,
    pub raised_cycle: u64,
}

#[derive(Serialize, Deserialize)]
pub struct GicBank {
    pub interrupts: Vec<GicInterrupt>,
    pub cores: usize,
    pub forwarding: u32,
    pub has_security: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Gicv2 {
    pub bank: GicBank,
    pub interfaces: Vec<CpuInterface>,
    pub spread: bool,
}

#[derive(Serialize, Deserialize)]
pub struct CpuInterface {
    pub control: u32,
    pub priority_mask: u8,
    pub subpriority_bits: [u8; 2],
    pub active_priorities: u128,
}

#[derive(Serialize, Deserialize)]
pub struct Gicv3 {
    pub bank: GicBank,
    pub routes: Vec<u64>,
    pub cores: Vec<GicCore>,
}

#[derive(Serialize, Deserialize)]
pub struct GicCore {
    pub interface: SystemInterface,
    pub guest: VirtualInterface,
    pub is_awake: bool,
    pub is_suspended: bool,
    pub is_secure: bool,
    pub is_at_el3: bool,
}

#[derive(Serialize, Deserialize)]
pub struct SystemInterface {
    pub priority_mask: u8,
    pub enabled: [bool; 3],
    pub subpriority_bits: [u8; 3],
    pub active_priorities: [u32; 3],
    pub shares_binary_point: [bool; 3],
    pub splits_end: [bool; 3],
}

#[derive(Serialize, Deserialize)]
pub struct VirtualInterface {
    pub control: u64,
    pub lists: [u64; 4],
    pub interface: SystemInterface,
}

#[derive(Serialize, Deserialize)]
pub struct InterruptSource {
    pub core: usize,
    pub intid: u32,
}

#[derive(Serialize, Deserialize)]
pub enum Obstacle {
    Disabled(InterruptSource),
    Unrouted(InterruptSource),
    Distributor,
    Interface(usize),
    PriorityMask(usize),
    Active(InterruptSource),
    RunningPriority(usize),
}

#[derive(Serialize, Deserialize)]
pub struct Delays {
    pub masks: [[CoreMask; 2]; 4],
    pub authors: Vec<(Obstacle, u64)>,
    pub accounts: Vec<Account>,
}

#[derive(Serialize, Deserialize)]
pub struct CoreMask {
    pub daif: Option<InterruptHold>,
    pub level: Option<InterruptHold>,
    pub is_overridden: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Account {
    pub source: InterruptSource,
    pub pending: PendingInterrupt,
    pub parts: Vec<(InterruptHold, u64)>,
}

#[derive(Serialize, Deserialize)]
pub struct InterruptHold {
    pub reason: HoldReason,
    pub behind: Option<u32>,
    pub pc: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub enum HoldReason {
    Disabled,
    Priority,
    Handler,
    Daif,
    Level,
    Entry,
}
