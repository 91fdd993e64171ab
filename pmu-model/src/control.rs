//! The fields of CPUACTLR_EL1 that change timing.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Control(pub u64);

impl Control {
    /// The reset value of revision r0p4.
    pub const RESET: Control = Control(0x090C_A000);

    const fn field(self, lowest_bit: u32, width: u32) -> usize {
        (self.0 >> lowest_bit) as usize & ((1 << width) - 1)
    }

    /// FPDIDIS.
    pub const fn vectors_issue_alone(self) -> bool {
        self.field(30, 1) == 1
    }

    /// DIDIS.
    pub const fn all_issue_alone(self) -> bool {
        self.field(29, 1) == 1
    }

    /// RADIS: the first line of a write stream that is kept out of L2 as well.
    pub const fn first_line_past_l2(self) -> u64 {
        [16, 128, 512, u64::MAX][self.field(27, 2)]
    }

    /// L1RADIS: the first line of a write stream that is kept out of L1.
    pub const fn first_line_past_l1(self) -> u64 {
        [4, 64, 128, u64::MAX][self.field(25, 2)]
    }

    /// DTAH.
    pub const fn honours_non_temporal(self) -> bool {
        self.field(24, 1) == 0
    }

    /// STBPFRS.
    pub const fn store_prefetches_are_unique(self) -> bool {
        self.field(23, 1) == 0
    }

    /// STBPFDIS.
    pub const fn stores_train_prefetcher(self) -> bool {
        self.field(22, 1) == 0
    }

    /// IFUTHDIS.
    pub const fn throttles_fetch(self) -> bool {
        self.field(21, 1) == 0
    }

    /// NPFSTRM.
    pub const fn prefetch_streams(self) -> usize {
        self.field(19, 2) + 1
    }

    /// STRIDE.
    pub const fn strides_to_trigger(self) -> u8 {
        self.field(17, 1) as u8 + 2
    }

    /// L1PCTL.
    pub const fn prefetch_depth(self) -> usize {
        [0, 1, 2, 3, 4, 5, 6, 8][self.field(13, 3)]
    }
}
