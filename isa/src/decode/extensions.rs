//! Names for undefined words that later versions of the architecture define.

/// Mask, bits and name.
const EXTENSIONS: &[(u32, u32, &str)] = &[
    (0x3fff_fc00, 0x38bf_c000, "RCpc load (Armv8.3)"),
    (0x3f20_0c00, 0x3820_0000, "LSE atomic (Armv8.1)"),
    (0x3fa0_7c00, 0x08a0_7c00, "LSE atomic (Armv8.1)"),
    (0xbfa0_7c00, 0x0820_7c00, "LSE atomic (Armv8.1)"),
    (0x9fe0_fc00, 0x0e80_9400, "dot product (Armv8.2)"),
    (0x9fc0_f400, 0x0f80_e000, "dot product (Armv8.2)"),
    (0x1e00_0000, 0x0400_0000, "SVE"),
];

/// The extension to which a word belongs, if it is undefined on a Cortex-A53 for that reason.
pub fn later_extension(word: u32) -> Option<&'static str> {
    EXTENSIONS.iter().find(|(mask, bits, _)| word & mask == *bits).map(|(.., name)| *name)
}
