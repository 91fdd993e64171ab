//! What goes missing between the model and the writer is noticed.

use super::script::{ScriptedExtras, ScriptedLeg, ScriptedPattern, Step};
use super::{RunInfo, Writer, WriterOptions, Written, model_totals, play};
use crate::Database;
use pmusim_model::record::{Exit, Who};
use pmusim_model::{Cause, Event};
use tempfile::TempDir;

const UNRECORDED: usize = 1;
const LEG: usize = 3;
const SLEEP: usize = 4;

/// Ten cycles in the emulated kernel.
fn in_kernel() -> ScriptedLeg {
    let pattern = ScriptedPattern { pc: 0x1000, exit: Exit::Exception, ..ScriptedPattern::default() };
    ScriptedLeg { before: ScriptedExtras::of(Cause::Kernel, 10), ..ScriptedLeg::of(pattern) }
}

/// Both cores take 30 cycles, and core 1 has a refill and sleeps for the last 20.
fn script() -> Vec<Step> {
    let switch = |core| Step::Switch(Who { core, ..Who::default() }, 0);
    let leg = ScriptedLeg { before: in_kernel().before.and(Event::L1D_CACHE_REFILL, 3), ..in_kernel() };
    vec![switch(0), Step::Idle(Cause::Unrecorded, 30), switch(1), leg.into(), Step::Idle(Cause::Sleep, 20)]
}

/// The database and the error, if the writer gets `instead` for one step.
fn write_with(lost: usize, instead: Option<Step>) -> (Written, String) {
    let (folder, options) = (TempDir::new().unwrap(), WriterOptions { cores: 2, ..WriterOptions::default() });
    let (path, mut script) = (folder.path().join("test.db"), script());
    let recorded = model_totals(&script, &options);
    script.splice(lost..=lost, instead);
    let mut writer = Writer::create(&path, options).unwrap();
    play(&script, &mut writer);
    let error = writer.finish(RunInfo { recorded, ..RunInfo::default() }).unwrap_err();
    (Written { database: Database::open(path).unwrap(), _folder: folder }, format!("{error:#}"))
}

fn write_without(lost: usize) -> (Written, String) {
    write_with(lost, None)
}

#[test]
fn a_lost_charge_is_an_error_and_totals_keeps_the_models_count() {
    let (written, error) = write_with(LEG, Some(in_kernel().into()));
    let expected = "the model counted 3 L1D_CACHE_REFILL on core 1, but its records have 0; this is a bug in pmusim";
    assert!(error.starts_with(expected), "{error}");
    let sum = |view| written.rows(&format!("SELECT total(count) FROM {view} WHERE event = 'L1D_CACHE_REFILL'"));
    assert_eq!([sum("totals"), sum("samples")], [["3"], ["0"]]);
}

#[test]
fn lost_cycles_are_not_made_up() {
    let (written, error) = write_without(SLEEP);
    assert!(error.starts_with("the model counted 20 sleep cycles on core 1, but its records have 0;"), "{error}");
    assert_eq!(written.rows("SELECT sum(cycles) FROM cycle_stack GROUP BY core"), ["30", "10"]);
    assert_eq!(written.rows("SELECT cycles FROM run"), ["30"]);
}

#[test]
fn a_lost_leg_shows_in_its_cycles_and_their_events() {
    let (_, error) = write_without(LEG);
    assert!(
        error.contains("10 kernel cycles on core 1, but its records have 0 (one of 4 counts that differ)"),
        "{error}"
    );
}

#[test]
fn lost_unrecorded_cycles_are_noticed_too() {
    let (_, error) = write_without(UNRECORDED);
    assert!(error.starts_with("the model counted 30 unrecorded cycles on core 0, but its records have 0;"), "{error}");
}
