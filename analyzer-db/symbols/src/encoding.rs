//! The few A64 encodings that say where functions are.

fn signed(field: u32, bits: u32) -> i64 {
    i64::from((field << (32 - bits)) as i32 >> (32 - bits))
}

/// The target of a BL.
pub fn call_target(pc: u64, word: u32) -> Option<u64> {
    (word >> 26 == 0b10_0101).then(|| pc.wrapping_add_signed(signed(word, 26) * 4))
}

/// The addresses that ADR, or ADRP and a following ADD, put in registers in this straight run of instructions.
pub fn formed_addresses(words: impl Iterator<Item = (u64, u32)>) -> Vec<u64> {
    let mut pages = [None; 32];
    let mut addresses = Vec::new();
    for (pc, word) in words {
        let (rd, rn) = (word as usize & 31, (word >> 5) as usize & 31);
        let offset = signed((word >> 5 & 0x7ffff) << 2 | word >> 29 & 3, 21);
        if is_adrp(word) {
            pages[rd] = Some((pc & !0xfff).wrapping_add_signed(offset << 12));
        } else if word & 0x9f00_0000 == 0x1000_0000 {
            addresses.push(pc.wrapping_add_signed(offset));
        } else if word & 0xffc0_0000 == 0x9100_0000
            && let Some(page) = pages[rn]
        {
            addresses.push(page | u64::from(word >> 10 & 0xfff));
        }
    }
    addresses
}

pub fn is_adrp(word: u32) -> bool {
    word & 0x9f00_0000 == 0x9000_0000
}

pub fn is_adrp_x16(word: u32) -> bool {
    word & 0x9f00_001f == 0x9000_0010
}

pub const BTI_C: u32 = 0xd503_245f;
