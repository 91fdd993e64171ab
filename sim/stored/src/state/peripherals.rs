//! The UARTs' lines, the DMA engines, and the devices that sit idle.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize)]
pub struct Transmitter {
    pub is_paced: bool,
    pub departures: Vec<u64>,
    pub busy_until: Option<u64>,
    pub unbroken_bytes: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Loopback {
    pub travelling: Vec<(u64, u8)>,
    pub received: Vec<u8>,
    pub timeout: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct SimpleDma {
    pub bytes_a_second: u64,
    pub coherence: Coherence,
    pub transfer: [u32; 5],
    pub control: u32,
    pub outcome: u32,
    pub busy_until: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Pl031 {
    pub seconds: u64,
    pub time: u32,
    pub alarm: u32,
    pub loaded: u32,
    pub interrupt_enabled: bool,
    pub has_rung: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Pl061 {
    pub driven: u32,
    pub settings: [u32; 6],
}

#[derive(Serialize, Deserialize)]
pub struct FwCfg {
    pub cores: u32,
    pub item: u16,
    pub position: u32,
    pub request_high: u32,
    pub request: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Sdhci {
    pub capabilities: u64,
    pub settings: [u32; 11],
    pub status: u32,
}

#[derive(Serialize, Deserialize)]
pub struct VideoCoreFirmware {
    pub revision: u32,
    pub arm_hz: u32,
    pub uart_hz: u32,
    pub arm_memory: u32,
    pub frame_buffer: FrameBuffer,
}

#[derive(Serialize, Deserialize)]
pub struct FrameBuffer {
    pub settings: [u32; 13],
}

#[derive(Serialize, Deserialize)]
pub struct ArmTimer {
    pub ticks: u64,
    pub load: u32,
    pub value: u32,
    pub control: u32,
    pub predivider: u32,
    pub free_count: u32,
    pub has_expired: bool,
}

#[derive(Serialize, Deserialize)]
pub struct RandomNumbers {
    pub seed: u64,
    pub drawn: u64,
    pub control: u32,
    pub warm_up: u32,
    pub interrupt_mask: u32,
}

#[derive(Serialize, Deserialize)]
pub struct SdHost {
    pub settings: [u32; 9],
    pub status: u32,
}

#[derive(Serialize, Deserialize)]
pub struct UsbHost {
    pub registers: BTreeMap<u64, u32>,
}

#[derive(Serialize, Deserialize)]
pub struct ControlBlock {
    pub flags: u32,
    pub source: u32,
    pub destination: u32,
    pub length: u32,
    pub strides: u32,
    pub next: u32,
}

#[derive(Serialize, Deserialize)]
pub struct DmaTransfer {
    pub before: ControlBlock,
    pub after: Option<ControlBlock>,
}

#[derive(Serialize, Deserialize)]
pub struct DmaChannel {
    pub status: u32,
    pub block_address: u32,
    pub ended: ControlBlock,
    pub transfers: Vec<DmaTransfer>,
    pub due: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct DmaChannels {
    pub bytes_a_second: u64,
    pub enables: u32,
    pub channels: [DmaChannel; 15],
}

#[derive(Serialize, Deserialize)]
pub enum Coherence {
    Coherent,
    PastCaches,
}
