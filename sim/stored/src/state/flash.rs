//! What the banks of flash are doing. Their contents are with the memory.

use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Serialize, Deserialize)]
pub struct Flash {
    pub banks: Vec<FlashBank>,
    pub has_seen_stray_store: bool,
}

#[derive(Serialize, Deserialize)]
pub struct FlashBank {
    pub addresses: Range<u64>,
    pub mode: FlashMode,
    pub status: u8,
    pub buffer: Vec<(u64, Vec<u8>)>,
}

#[derive(Serialize, Deserialize)]
pub enum FlashMode {
    Array,
    Identifier,
    Query,
    Status,
    AwaitsData,
    ConfirmsErase,
    ConfirmsLock,
    AwaitsCount,
    FillsBuffer(u32),
}
