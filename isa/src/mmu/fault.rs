//! Why an access failed.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
    Fetch,
    /// A cache operation or `at`; seen only in faults.
    Maintenance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    AddressSize,
    Translation,
    AccessFlag,
    Permission,
    Alignment,
    /// An alignment fault that only Device memory raises.
    DeviceAlignment,
    /// Nothing answers at the physical address.
    External,
    ExternalOnWalk,
    /// An exclusive access to uncached memory, with no global monitor.
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    /// The virtual address.
    pub address: u64,
    pub intent: Intent,
    pub level: u8,
    /// The intermediate physical address, if stage 2 refused.
    pub stage_2_input: Option<u64>,
    /// Stage 2 refused a read of stage 1's tables.
    pub on_walk: bool,
}

impl Fault {
    pub fn new(kind: FaultKind, address: u64, intent: Intent) -> Fault {
        Fault { kind, address, intent, level: 0, stage_2_input: None, on_walk: false }
    }

    /// The fault status code of ESR and PAR.
    pub(super) fn status(self) -> u64 {
        u64::from(match self.kind {
            FaultKind::AddressSize => self.level,
            FaultKind::Translation => 0x04 | self.level,
            FaultKind::AccessFlag => 0x08 | self.level,
            FaultKind::Permission => 0x0c | self.level,
            FaultKind::External => 0x10,
            FaultKind::ExternalOnWalk => 0x14 | self.level,
            FaultKind::Alignment | FaultKind::DeviceAlignment => 0x21,
            FaultKind::Exclusive => 0x35,
        })
    }

    pub(crate) fn syndrome(self) -> u64 {
        let intent = match self.intent {
            Intent::Read | Intent::Fetch => 0,
            Intent::Write => 1 << 6,
            Intent::Maintenance => 1 << 8 | 1 << 6,
        };
        intent | u64::from(self.on_walk) << 7 | self.status()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let stage = if self.stage_2_input.is_some() { "stage 2 " } else { "" };
        let level = self.level;
        match self.kind {
            FaultKind::AddressSize => write!(formatter, "{stage}level {level} address size fault"),
            FaultKind::Translation => write!(formatter, "{stage}level {level} translation fault"),
            FaultKind::AccessFlag => write!(formatter, "{stage}level {level} access flag fault"),
            FaultKind::Permission => write!(formatter, "{stage}level {level} permission fault"),
            FaultKind::Alignment => write!(formatter, "alignment fault"),
            FaultKind::DeviceAlignment => write!(formatter, "alignment fault on Device memory"),
            FaultKind::External => write!(formatter, "no memory"),
            FaultKind::Exclusive => write!(formatter, "exclusive access to uncached memory"),
            FaultKind::ExternalOnWalk => write!(formatter, "{stage}level {level} table outside RAM"),
        }?;
        let doing = match self.intent {
            Intent::Read => "reading",
            Intent::Write => "writing",
            Intent::Fetch => "fetching",
            Intent::Maintenance => "maintaining",
        };
        write!(formatter, ", {doing} address {:#x}", self.address)
    }
}
