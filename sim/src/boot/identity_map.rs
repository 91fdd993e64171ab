//! Translation tables for `--caches-on`: RAM is write-back memory, and all else is Device memory.

use crate::board::Board;
use pmusim_isa::{PAGE_BYTES, SysReg, sctlr};

const TABLE: u64 = 0b11;
const BLOCK: u64 = 0b01;
const PAGE: u64 = 0b11;
/// Accessed, inner shareable, attribute 1.
const NORMAL: u64 = 0x704;
/// Accessed, never executed, attribute 0.
const DEVICE: u64 = 3 << 53 | 0x400;
const ATTRIBUTES: u64 = 0xff00;
const ADDRESS_BITS: u32 = 40;

/// The tables as they must lie at `base`.
pub fn tables(board: &Board, base: u64) -> Vec<u8> {
    let mut descriptors = Vec::new();
    add_table(board, base, 0, 0, &mut descriptors);
    descriptors.into_iter().flat_map(u64::to_le_bytes).collect()
}

fn add_table(board: &Board, base: u64, level: u32, start: u64, descriptors: &mut Vec<u64>) -> u64 {
    let (first, size) = (descriptors.len(), PAGE_BYTES << (9 * (3 - level)));
    descriptors.resize(first + 512, 0);
    for index in 0..512.min((1 << ADDRESS_BITS) / size) {
        let range = start + index * size..start + (index + 1) * size;
        let has_ram = board.memory.values().any(|ram| ram.base.0 < range.end && range.start < ram.range().end);
        descriptors[first + index as usize] = if level == 0 || (has_ram && !board.holds(&range)) {
            add_table(board, base, level + 1, range.start, descriptors) | TABLE
        } else {
            range.start | if has_ram { NORMAL } else { DEVICE } | if level == 3 { PAGE } else { BLOCK }
        };
    }
    base + 8 * first as u64
}

/// Turns on the MMU and the caches at every level up to `el`.
pub fn registers(el: u8, base: u64) -> impl Iterator<Item = (SysReg, u64)> {
    // 40-bit addresses, 4 KiB granule, cached walks, no upper half.
    const TCR: [u64; 2] = [0x2_8080_3518, 0x8082_3518];
    const RESERVED_ONES: [u64; 2] = [0x30d0_0800, 0x30c5_0830];
    const ON: u64 = sctlr::M | sctlr::C | sctlr::I;
    const SCTLR: [u64; 2] = [RESERVED_ONES[0] | sctlr::NTWI | sctlr::NTWE | ON, RESERVED_ONES[1] | ON];
    (1..=el).flat_map(move |el| {
        let banked = |crn, crm, op2| SysReg::new(3, [0, 4, 6][usize::from(el) - 1], crn, crm, op2);
        let form = usize::from(el > 1);
        let (mair, tcr, ttbr0, sctlr) = (banked(10, 2, 0), banked(2, 0, 2), banked(2, 0, 0), banked(1, 0, 0));
        [(mair, ATTRIBUTES), (tcr, TCR[form]), (ttbr0, base), (sctlr, SCTLR[form])]
    })
}
