use super::host::{
    self, Difference, Float, LaneOperation, Mask, MinMax, MultiplyAdd, NewtonStep, Product, Quotient, Root, Sum,
};
use super::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Mostly at the ends and the middle of the exponent range, with few or all fraction bits set.
fn number(format: FloatFormat) -> impl Strategy<Value = u64> {
    let (top, bias) = (format.top_exponent(), format.bias() as u64);
    let exponent =
        prop_oneof![0..3u64, bias - 2..bias + 3, bias..bias + 66, bias / 2 - 2..bias / 2 + 3, top - 2..=top, 0..top];
    let fraction = prop_oneof![Just(0), Just(u64::MAX), any::<u64>(), 0..4u64];
    (any::<bool>(), exponent, fraction, prop_oneof![Just(0), 0..format.fraction_bits()]).prop_map(
        move |(negative, exponent, fraction, shift)| {
            format.pack(negative, exponent, format.fraction(fraction << shift))
        },
    )
}

fn env() -> impl Strategy<Value = Env> {
    (prop_oneof![2 => Just(0), 1 => Just(fpcr::FLUSH_TO_ZERO), 1 => (0..32u32).prop_map(|bits| bits << 22)], 0..2u32)
        .prop_map(|(fpcr, inexact)| Env { fpcr, fpsr: inexact * fpsr::INEXACT })
}

#[track_caller]
fn agree<T: PartialEq + std::fmt::Debug>(env: Env, fast: impl Fn(&mut Env) -> T, exact: impl Fn(&mut Env) -> T) {
    let (mut fast_env, mut exact_env) = (env, env);
    assert_eq!((fast(&mut fast_env), fast_env), (exact(&mut exact_env), exact_env));
}

fn operation_agrees<O: LaneOperation, F: Float>(env: Env, [a, b, c]: [u64; 3]) {
    agree(
        env,
        |env| host::apply::<O, F, 1>(env, [F::from_raw(a)], [F::from_raw(b)], [F::from_raw(c)])[0].raw(),
        |env| F::from_raw(O::exact(env, F::FORMAT, a, b, c)).raw(),
    );
}

fn host_agrees<F: Float, Other: Float>() {
    let config = Config { cases: 60_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let format = F::FORMAT;
    let cases = (env(), [number(format), number(format), number(format)], any::<i64>(), 0..64u32, any::<[bool; 2]>());
    let outcome = TestRunner::new(config).run(&cases, |(env, operands, integer, shift, [signed, wide])| {
        let [a, b, _] = operands;
        let (x, y) = (F::from_raw(a), F::from_raw(b));
        operation_agrees::<Sum, F>(env, operands);
        operation_agrees::<Difference, F>(env, operands);
        operation_agrees::<Product, F>(env, operands);
        operation_agrees::<MultiplyAdd, F>(env, operands);
        operation_agrees::<MultiplyAdd, F>(env, [a, b, (-(x * y)).raw()]);
        operation_agrees::<Quotient, F>(env, operands);
        operation_agrees::<Root, F>(env, operands);
        operation_agrees::<NewtonStep<false>, F>(env, operands);
        operation_agrees::<NewtonStep<true>, F>(env, operands);
        operation_agrees::<MinMax<true, false>, F>(env, operands);
        operation_agrees::<MinMax<false, true>, F>(env, operands);
        operation_agrees::<Mask<true, true>, F>(env, operands);
        operation_agrees::<Mask<true, false>, F>(env, operands);
        operation_agrees::<Mask<false, true>, F>(env, operands);
        agree(env, |env| host::compare(env, x, y, signed), |env| env.compare(format, a, b, signed));
        agree(
            env,
            |env| host::convert::<F, Other>(env, x).raw(),
            |env| env.convert(format, Other::FORMAT, a, env.rounding()),
        );
        let fixed = Fixed { bits: if wide { 64 } else { 32 }, signed, fraction_bits: 0 };
        let (rounding, integer) = (Rounding::decode(shift), (integer >> shift) as u64);
        agree(
            env,
            |env| host::float_to_fixed(env, x, fixed, rounding),
            |env| env.float_to_fixed(format, a, fixed, rounding),
        );
        agree(
            env,
            |env| host::fixed_to_float::<F>(env, fixed, integer).raw(),
            |env| env.fixed_to_float(fixed, integer, format),
        );
        let rounding = if shift < 12 { Rounding::TiesAway } else { rounding };
        agree(
            env,
            |env| host::round_to_integral(env, x, rounding, signed).raw(),
            |env| env.round_to_integral(format, a, rounding, signed),
        );
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn the_host_path_agrees_with_the_exact_one_in_single_precision() {
    host_agrees::<f32, f64>();
}

#[test]
fn the_host_path_agrees_with_the_exact_one_in_double_precision() {
    host_agrees::<f64, f32>();
}

#[test]
fn a_result_that_rounds_up_to_the_smallest_normal_still_underflows() {
    let mut env = Env::default();
    // (1 - 2^-46) × 2^-126: x86 looks after rounding, and sees nothing tiny.
    assert_eq!(env.multiply(FloatFormat::Single, 0x3f7f_fffe, 0x0080_0001), 0x0080_0000);
    assert_eq!(env.fpsr, fpsr::UNDERFLOW | fpsr::INEXACT);
}

#[test]
fn immediates_span_an_eighth_to_thirty_one() {
    let expand = |imm8| f64::from_bits(FloatFormat::Double.expand_immediate(imm8));
    assert_eq!([0x40, 0x70, 0x00, 0x3f, 0xf8].map(expand), [0.125, 1.0, 2.0, 31.0, -1.5]);
}
