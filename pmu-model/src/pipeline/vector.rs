//! Rules for floating-point, SIMD and cryptographic instructions. Their stages count from the one in which
//! the SIMD pipeline reads its operands, so a result's ready stage is its latency.

use super::integer::{SHIFTER, WRITE_BACK};
use super::rule::{Adder, Path, Rule, Unit, traits};
use pmusim_isa::{Class, Descriptor};

/// When the surviving part of a partly written register is needed.
pub(super) const MERGED_NEEDED: u8 = 0;
/// The cycles from a fused multiply-add's issue to its turn at the adder.
pub(super) const MULTIPLY_STAGES: u8 = 4;
/// When a move to a general register needs its operand.
const TRANSFER_NEEDED: u8 = 2;

const fn latency(cycles: u8) -> Rule {
    Rule::new(0, cycles, Path::Vector)
}

const fn divider(cycles: u8) -> Rule {
    Rule::new(0, cycles, Path::Quotient).holding(Unit::FloatDivider, cycles - 3)
}

/// How many of the two 64-bit halves of the SIMD datapath it takes.
fn halves(descriptor: &Descriptor) -> u8 {
    use Class::*;
    match descriptor.class {
        VectorNarrow | VectorNarrowRounding | VectorNarrowSaturating | InsertFromGeneral | VectorInsert => 1,
        MoveToVector | MoveFromVector | ExtractToGeneral | Sha1Rotate => 1,
        VectorShiftLong | VectorAddLong | VectorAddNarrow | VectorAddNarrowRounding | FloatMinMaxAcross => 2,
        _ => 1 + u8::from(descriptor.quad),
    }
}

pub(super) fn rule(descriptor: &Descriptor) -> Rule {
    use Class::*;
    let halves = halves(descriptor);
    let rule = match descriptor.class {
        VectorLogical | VectorImmediate => latency(1),
        VectorAdd | VectorMinMax | VectorCompare | VectorSelect | VectorShift | VectorShiftLong => latency(2),
        VectorNarrow | VectorPermute | VectorInsert | VectorBits | FloatMove => latency(2),
        VectorAddSaturating | VectorAbsolute | VectorAddLong | VectorAddNarrow | VectorAddPairwise => latency(3),
        VectorAddAcross | VectorTest | VectorCountSign | VectorShiftRounding | VectorNarrowRounding => latency(3),
        VectorShiftAccumulate | PolynomialMultiply | PolynomialMultiply64 => latency(3),
        VectorShiftSaturating | VectorNarrowSaturating | VectorAbsoluteSaturating | VectorMinMaxAcross => latency(4),
        VectorMultiply | VectorMultiplyAccumulate => Rule::new(0, 4, Path::Product).accumulating_at(3),
        VectorMultiplyAccumulateSaturating => latency(4),
        VectorAbsoluteAccumulate => latency(4).cycles(2).accumulating_at(2),
        VectorPairwiseAccumulate | VectorShiftRoundingAccumulate | VectorAddNarrowRounding => latency(4).cycles(2),
        TableLookup(registers) => latency(registers + 1).cycles(registers),
        TableLookupExtend(registers) => latency(registers + 2).cycles(registers + 1),

        MoveToVector => Rule::new(WRITE_BACK, 2, Path::Vector),
        InsertFromGeneral => Rule { is: traits::ANY | traits::LANE, ..Rule::new(SHIFTER, 2, Path::Vector) },
        ConvertFromGeneral => Rule::new(SHIFTER, 4, Path::Vector),
        MoveFromVector => Rule::new(TRANSFER_NEEDED, WRITE_BACK + 1, Path::Vector),
        ExtractToGeneral => Rule::new(TRANSFER_NEEDED, WRITE_BACK + 2, Path::Vector),
        ConvertToGeneral => latency(WRITE_BACK + 2),

        FloatAdd => Rule { adder: Adder::AtIssue(halves), ..latency(4) },
        FloatSign | FloatMinMax | FloatMinMaxAcross | FloatMultiply | FloatConvert | FloatEstimate => latency(4),
        FloatMultiplyAdd | FloatStep => Rule { adder: Adder::AfterMultiply(halves), ..latency(MULTIPLY_STAGES + 4) }
            .accumulating_at(MULTIPLY_STAGES),
        FloatCompare => latency(WRITE_BACK).one_per_cycle(traits::FLOAT_COMPARE),
        FloatSelect => latency(2).one_per_cycle(traits::FLOAT_SELECT),
        FloatDivideSingle => divider(13),
        FloatRootSingle => divider(12),
        FloatDivideDouble | FloatRootDouble => divider(22),

        AesEncrypt | AesDecrypt => Rule::new(0, 2, Path::AesRound),
        AesMix | AesInverseMix => latency(2),
        Sha1Rotate | Sha256Schedule0 => latency(3),
        Sha1Schedule0 => latency(4),
        Sha1Schedule1 | Sha1Rounds | Sha256Schedule1 | Sha256Rounds => latency(5).holding(Unit::Crypto, 1),
        class => unreachable!("{class:?} is an integer class"),
    };
    if halves == 2 { rule.first_slot().excluding(traits::VECTOR) } else { rule }
}
