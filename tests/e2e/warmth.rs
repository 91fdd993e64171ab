//! A stretch that follows untimed instructions, or a restore with other settings, starts as warm as a timed one.

use pmusim_tests::{Scratch, workload};

#[track_caller]
fn assert_near(scratch: &Scratch, options: &str, reference: &str) {
    let [cycles, expected] = [options, reference].map(|options| {
        scratch.pmusim(&format!("run -o a.db {options}")).expect_status(0);
        scratch.open("a.db").value::<f64>("SELECT cycles FROM run")
    });
    assert!((cycles / expected - 1.0).abs() < 0.03, "{options}: {cycles} against {expected}");
}

#[test]
#[ignore = "needs the cross compiler"]
fn fast_gives_a_stretch_the_cycles_of_a_timed_run() {
    let scratch = Scratch::default();
    scratch.compile("timing/warmth.c", "");
    for state in ["l1", "l2", "evicted", "flushed", "streamed-past", "copied", "beside-a-loop"] {
        let timed = format!("program --function measured -- {state}");
        assert_near(&scratch, &format!("--fast {timed}"), &timed);
    }
    for seed in 0..6 {
        let timed = format!("program --function glance --set seed={seed} -- l1");
        assert_near(&scratch, &format!("--fast {timed}"), &timed);
    }
    for stretch in
        ["--from measured --until wait", "--from inst:9M --until inst:9100k", "--from cycle:9M --until cycle:9100k"]
    {
        let timed = format!("program {stretch} -- l2");
        assert_near(&scratch, &format!("--fast {timed}"), &timed);
    }
}

#[test]
#[ignore = "needs the cross compiler"]
fn fast_lets_two_cores_meet_as_they_do_in_a_timed_run() {
    let scratch = Scratch::default();
    scratch.compile("timing/sharing.c", "");
    let timed = "program --cores 2 --function await_other -- race";
    assert_near(&scratch, &format!("--fast {timed}"), timed);
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_restore_with_other_caches_is_as_warm_as_a_run_with_them() {
    let scratch = Scratch::default();
    scratch.compile("timing/warmth.c", "");
    for fast in ["", "--fast"] {
        scratch.run("a.db", "program", &format!("{fast} --until measured --save saved -- l2")).expect_status(0);
        for size in ["64KiB", "512KiB", "2MiB"] {
            let options = format!("--until wait --set l2.size={size}");
            let unbroken = format!("program --from measured --until wait --set l2.size={size} -- l2");
            assert_near(&scratch, &format!("--restore saved {options}"), &unbroken);
        }
    }
    scratch.run("a.db", "program", "--fast --until measured --save saved -- streamed").expect_status(0);
    let options = "--until wait --set l2.size=1MiB";
    assert_near(
        &scratch,
        &format!("--restore saved {options}"),
        &format!("program --from measured {options} -- streamed"),
    );
}

#[test]
fn a_counter_that_is_read_with_no_timing_is_a_finding() {
    let (scratch, program) = (Scratch::default(), workload("doctor/counter-not-enabled.elf"));
    let finds = |options: &str| {
        let outcome = scratch.run("a.db", &program, &format!("{options} -- mended")).expect_status(0);
        outcome.stderr.contains("counter-untimed")
    };
    assert_eq!(["--fast", "--fast --from main", ""].map(finds), [true, false, false]);
}
