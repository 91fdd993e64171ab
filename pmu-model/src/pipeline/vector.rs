//! Rules for floating-point, SIMD and cryptographic instructions. A latency is that of a chain of one instruction
//! on itself. Between classes it also depends on the stage in which each takes its operands.

use super::integer::{SHIFTER, WRITE_BACK};
use super::rule::{Adder, Path, Rule, Unit, traits};
use pmusim_isa::{Class, Descriptor};

/// The stages in which the SIMD pipeline takes operands. A shift comes early if it has yet to round or saturate.
const EARLY_SHIFT: u8 = 0;
pub(super) const ARITHMETIC: u8 = 1;
const LOGIC: u8 = 2;
/// For a move to a general register.
const TRANSFER: u8 = 3;
/// The cycles from a fused multiply-add's issue to its turn at the adder.
pub(super) const MULTIPLY_STAGES: u8 = 4;

const fn latency_from(stage: u8, cycles: u8) -> Rule {
    Rule::new(stage, stage + cycles, Path::Vector)
}

const fn latency(cycles: u8) -> Rule {
    latency_from(ARITHMETIC, cycles)
}

/// With the latency of a chain through the accumulator alone.
const fn accumulating(cycles: u8, accumulator_cycles: u8) -> Rule {
    latency(cycles).accumulating_at(ARITHMETIC + cycles - accumulator_cycles)
}

const fn divider(cycles: u8) -> Rule {
    latency(cycles).along(Path::Quotient).holding(Unit::FloatDivider, cycles - 3)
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
        VectorLogical | VectorImmediate => latency_from(LOGIC, 1),
        VectorAdd | VectorMinMax | VectorCompare | VectorSelect | VectorShift | VectorShiftLong => latency(2),
        VectorNarrow | VectorPermute | VectorInsert | VectorBits | FloatMove => latency(2),
        VectorAddSaturating | VectorAbsolute | VectorAddLong | VectorAddNarrow | VectorAddPairwise => latency(3),
        VectorAddAcross | VectorTest | VectorCountSign | PolynomialMultiply | PolynomialMultiply64 => latency(3),
        VectorShiftRounding | VectorNarrowRounding | VectorShiftAccumulate => latency_from(EARLY_SHIFT, 3),
        VectorShiftSaturating | VectorNarrowSaturating => latency_from(EARLY_SHIFT, 4),
        VectorAbsoluteSaturating | VectorMinMaxAcross | VectorMultiplyAccumulateSaturating => latency(4),
        VectorMultiply | VectorMultiplyAccumulate => accumulating(4, 1).along(Path::Product),
        VectorAbsoluteAccumulate => accumulating(4, 2).cycles(2),
        VectorPairwiseAccumulate | VectorShiftRoundingAccumulate | VectorAddNarrowRounding => latency(4).cycles(2),
        TableLookup(registers) => latency(registers + 1).cycles(registers),
        TableLookupExtend(registers) => latency(registers + 2).cycles(registers + 1),

        MoveToVector => Rule { needs: WRITE_BACK, ..latency(2) },
        InsertFromGeneral => Rule { needs: SHIFTER, ..latency(2) }.being(traits::INSERT).excluding(traits::LANE_LOAD),
        ConvertFromGeneral => Rule { needs: SHIFTER, ..latency(4) },
        MoveFromVector => latency_from(TRANSFER, 1),
        ExtractToGeneral => latency_from(TRANSFER, 2),

        FloatAdd => Rule { adder: Adder::AtIssue(halves), ..latency(4) },
        FloatSign | FloatMinMax | FloatMinMaxAcross | FloatMultiply | FloatEstimate => latency(4),
        FloatConvert | ConvertToGeneral => latency(4),
        FloatMultiplyAdd | FloatStep => {
            Rule { adder: Adder::AfterMultiply(halves), ..accumulating(MULTIPLY_STAGES + 4, 4) }
        }
        FloatCompare => latency(WRITE_BACK - ARITHMETIC).one_per_cycle(traits::FLOAT_COMPARE),
        FloatSelect => latency(2).one_per_cycle(traits::FLOAT_SELECT),
        FloatDivideSingle => divider(13),
        FloatRootSingle => divider(12),
        FloatDivideDouble | FloatRootDouble => divider(22),

        AesEncrypt | AesDecrypt => latency(2).along(Path::AesRound),
        AesMix | AesInverseMix => latency(2),
        Sha1Rotate | Sha256Schedule0 => latency(3),
        Sha1Schedule0 => latency(4),
        Sha1Schedule1 | Sha1Rounds | Sha256Rounds => latency(5),
        Sha256Schedule1 => latency(5).cycles(2),
        class => unreachable!("{class:?} is an integer class"),
    };
    let writes_part = !matches!(descriptor.class, VectorImmediate | VectorShift | TableLookupExtend(_));
    let rule = Rule { writes_part, ..rule };
    if halves == 2 { rule.first_slot().excluding(traits::VECTOR) } else { rule }
}
