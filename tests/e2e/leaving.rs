//! `--function` ends a call where the program does, with a return or without one.

use pmusim_tests::Scratch;

#[test]
#[ignore = "needs the cross compiler"]
fn a_call_ends_with_an_exception_or_a_longjmp_but_not_with_a_yield() {
    let scratch = Scratch::default();
    for flags in ["", "-fomit-frame-pointer"] {
        scratch.compile("timing/leaving.cpp", &format!("-std=c++20 {flags}"));
        for way in ["return", "throw", "far-throw", "longjmp", "far-longjmp", "catch", "yield", "resume"] {
            let database = scratch.record("a.db", "program", &format!("--function chosen -- {way}"));
            let returns = ["inside", "outside"].map(|function| database.in_function(function, "BR_RETURN_RETIRED"));
            assert_eq!(returns, [3, 0], "{way} {flags}");
        }
    }
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_function_may_keep_its_return_address_in_another_register() {
    let scratch = Scratch::default();
    scratch.assemble(
        "ldr x0, =0x40400000; mov sp, x0
         bl chosen
         quit #0
      chosen: mov x9, x30; bl framed; bl framed; ret x9
      framed: stp x29, x30, [sp, #-16]!; b 1f
      1: ldp x29, x30, [sp], #16; ret",
    );
    assert_eq!(scratch.record("a.db", "program", "--function chosen").total("INST_RETIRED"), 4 + 2 * 4);
}
