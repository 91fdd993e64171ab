//! The PMU that a guest programs.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Pmu {
    pub authentication: Authentication,
    pub context: PmuContext,
    pub control: u8,
    pub select: u8,
    pub user_enable: u8,
    pub overflows: u32,
    pub interrupts: u32,
    pub counters: [PmuCounter; 7],
    pub undivided: u64,
    pub gates: Gates,
    pub deadline: Option<u64>,
    pub interim: Interim,
}

#[derive(Serialize, Deserialize)]
pub struct Authentication {
    pub dbgen: bool,
    pub niden: bool,
    pub spiden: bool,
    pub spniden: bool,
}

#[derive(Serialize, Deserialize)]
pub struct PmuContext {
    pub el: u8,
    pub secure: bool,
    pub tge: bool,
    pub mdcr_el2: u64,
    pub mdcr_el3: u64,
}

#[derive(Serialize, Deserialize)]
pub struct PmuCounter {
    pub event_type: u32,
    pub value: u64,
    pub seen: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Gates {
    pub switched_on: u32,
    pub enabled: u32,
    pub permitted: u32,
    pub counting: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Interim {
    pub gates: Gates,
    pub silent_wraps: u32,
}

#[derive(Serialize, Deserialize)]
pub enum PmuRegister {
    Control,
    EnableSet,
    EnableClear,
    OverflowSet,
    OverflowClear,
    InterruptSet,
    InterruptClear,
    SoftwareIncrement,
    Select,
    CommonEvents(u8),
    UserEnable,
    Count(u8),
    Type(u8),
    SelectedCount,
    SelectedType,
}
