//! Names for undefined words that later versions of the architecture define.

use super::Form;

const LSE: &str = "LSE atomic (Armv8.1)";
const LOR: &str = "limited-ordering (Armv8.1)";
const RDM: &str = "rounding multiply-accumulate (Armv8.1)";
const PAN: &str = "privileged-access-never (Armv8.1)";
const FP16: &str = "half-precision arithmetic (Armv8.2)";
const DOT_PRODUCT: &str = "dot product (Armv8.2)";
const SHA3: &str = "SHA-3, SHA-512, SM3 and SM4 (Armv8.2)";
const RCPC: &str = "RCpc load and store (Armv8.3)";
const PAUTH: &str = "pointer authentication (Armv8.3)";
const COMPLEX: &str = "complex number (Armv8.3)";
const JAVASCRIPT: &str = "JavaScript conversion (Armv8.3)";
const FLAGS: &str = "flag manipulation (Armv8.4)";
const FRINT: &str = "FRINT32 and FRINT64 (Armv8.5)";
const MTE: &str = "memory tagging (Armv8.5)";
const MATRIX: &str = "matrix multiply and BFloat16 (Armv8.6)";
const CSSC: &str = "scalar minimum, maximum and bit count (Armv8.9)";

const fn row(name: &'static str, pattern: &str) -> Form {
    Form::new(name, pattern, |_| None)
}

/// The first match wins. A row may take in a few reserved neighbours, and words that the Cortex-A53 defines.
#[rustfmt::skip]
static EXTENSIONS: &[Form] = &[
    row(RCPC,           "-- 111000 101 11111 1100 00 ----- -----"),
    row(RCPC,           "-- 011001 --0 --------- 00 ----- -----"),
    row("64-byte load and store (Armv8.7)", "11 111000 001 ----- 1--1 00 ----- -----"),
    row("64-byte load and store (Armv8.7)", "11 111000 001 ----- 1010 00 ----- -----"),
    row(LSE,            "-- 111000 --1 ----- 0--- 00 ----- -----"),
    row(LSE,            "-- 111000 --1 ----- 1000 00 ----- -----"),
    row(LSE,            "-- 001000 1-1 ----- - 11111 ----- -----"),
    row(LSE,            "0- 001000 0-1 ----- - 11111 ----- -----"),
    row(LOR,            "-- 001000 1-0 ----- 0 ----- ----- -----"),
    row(PAUTH,          "11 111000 --1 --------- -1 ----- -----"),
    row(PAUTH,          "1101011 --0- 11111 00001- ----- -----"),
    row(PAUTH,          "1101011 0010 11111 00001- 11111 11111"),
    row(PAUTH,          "110 11010110 00001 0----- ----- -----"),
    row(PAUTH,          "100 11010110 ----- 001100 ----- -----"),
    row(MTE,            "11 011001 --1 ----------- ----- -----"),
    row(MTE,            "-1 1010 0--0 ------- ----- ----- -----"),
    row(MTE,            "1-0 100011 0 ------ 00 ---- ----- -----"),
    row(MTE,            "10- 11010110 ----- 000000 ----- -----"),
    row(MTE,            "100 11010110 ----- 00010- ----- -----"),
    row(FLAGS,          "1101010100 0 00 000 0100 0000 0-- 11111"),
    row(FLAGS,          "101 11010000 ------ 00001 ----- 0----"),
    row(FLAGS,          "001 11010000 000000 -0010 ----- 01101"),
    row(PAN,            "1101010100 0 00 000 0100 000- 100 11111"),
    row("speculation barrier (Armv8.5)",    "1101010100 0 00 011 0011 0000 111 11111"),
    row("timed wait (Armv8.7)",             "1101010100 0 00 011 0001 0000 00- -----"),
    row("memory copy and set (Armv8.8)",    "00 011-01 --0 ----- ---- 01 ----- -----"),
    row("hinted branch (Armv8.8)",          "01010100 ------------------- 1 ----"),
    row(CSSC,           "-00 11010110 ----- 0110-- ----- -----"),
    row(CSSC,           "-10 11010110 00000 00011- ----- -----"),
    row(CSSC,           "-10 11010110 00000 001000 ----- -----"),
    row(CSSC,           "-00 1000111 00-- -------- ----- -----"),

    row(JAVASCRIPT,     "000 11110 01 1 11 110 000000 ----- -----"),
    row(FRINT,          "000 11110 0- 1 0100-- 10000 ----- -----"),
    row(FRINT,          "0-- 01110 0- 10000 1111- 10 ----- -----"),
    row(SHA3,           "11001110 ------------------------"),
    row(DOT_PRODUCT,    "0-- 01110 10 0 ----- 1 0010 1 ----- -----"),
    row(DOT_PRODUCT,    "0-- 01111 10 ------ 1110 - 0 ----- -----"),
    row(RDM,            "0-1 -1110 -- 0 ----- 1 000- 1 ----- -----"),
    row(MATRIX,         "0-0 01110 10 0 ----- 1 0011 1 ----- -----"),
    row(MATRIX,         "01- 01110 10 0 ----- 1 010- 1 ----- -----"),
    row(MATRIX,         "0-1 01110 -1 0 ----- 1 11-1 1 ----- -----"),
    row(MATRIX,         "0-0 01111 -- ------ 1111 - 0 ----- -----"),
    row(MATRIX,         "0-0 01110 10 10000 10110 10 ----- -----"),
    row(MATRIX,         "000 11110 01 1 000110 10000 ----- -----"),
    row(RDM,            "0-1 -1111 -- ------ 11-1 - 0 ----- -----"),
    row(COMPLEX,        "0-1 01110 -- 0 ----- 1 1--- 1 ----- -----"),
    row(COMPLEX,        "0-1 01111 -- ------ 0--1 - 0 ----- -----"),
    row(FP16,           "-00 1111- 11 ----------------------"),
    row(FP16,           "0-- -1110 -1 0 ----- 00--- 1 ----- -----"),
    row(FP16,           "0-- -1110 -1 11100 ----- 10 ----- -----"),
    row(FP16,           "0-0 -1110 -0 11000 011-- 10 ----- -----"),
    row(FP16,           "0-- -1111 00 ------ --01 - 0 ----- -----"),
    row(FP16,           "0-- -1111 0001- --- 11100 1 ----- -----"),
    row(FP16,           "0-- -1111 0001- --- 11111 1 ----- -----"),
    row(FP16,           "0-0 01111 00000 --- 1111 1 1 ----- -----"),
    row(FP16,           "0-- 01110 -0 1 ----- 11-01 1 ----- -----"),
    row(FP16,           "0-- 01111 10 ------ --00 - 0 ----- -----"),
    row("SVE",          "--- 0010 -------------------------"),
    // A program reaches no other SME instruction before SMSTART.
    row("SME",          "1101010100 0 00 011 0100 0--- 011 11111"),
];

/// The extension to which a word belongs, if it is undefined on a Cortex-A53 for that reason.
pub fn later_extension(word: u32) -> Option<&'static str> {
    let row = EXTENSIONS.iter().find(|row| word & row.mask == row.bits)?;
    super::describe(word, 0).is_none().then_some(row.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_from_the_assembler_get_their_extensions_name() {
        let cases = [
            (0xb8e0_0041, LSE),         // ldaddal
            (0xc8e0_fc41, LSE),         // casal
            (0x6e42_8420, RDM),         // sqrdmlah
            (0xd500_419f, PAN),         // msr
            (0x1ee2_2820, FP16),        // fadd
            (0x4e42_0c20, FP16),        // fmla
            (0x6e82_9420, DOT_PRODUCT), // udot
            (0xce62_8020, SHA3),        // sha512h
            (0xce02_0c20, SHA3),        // eor3
            (0xb8bf_c020, RCPC),        // ldapr
            (0xd65f_0bff, PAUTH),       // retaa
            (0x1e7e_0020, JAVASCRIPT),  // fjcvtzs
            (0x9adf_13e0, MTE),         // irg
            (0x4e82_a420, MATRIX),      // smmla
            (0x2518_e3e0, "SVE"),       // ptrue
            (0xd503_477f, "SME"),       // smstart
        ];
        for (word, name) in cases {
            assert_eq!(later_extension(word), Some(name), "{word:#010x}");
        }
    }

    #[test]
    fn zero_and_defined_words_get_none() {
        // The third, fcvt s0, h1, lies inside a row.
        assert_eq!([0, 0xd503_201f, 0x1ee2_4020, 0x4f82_1020].map(later_extension), [None; 4]);
    }
}
