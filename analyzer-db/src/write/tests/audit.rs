//! A record that goes missing is noticed.

use super::{RunInfo, Writer, WriterOptions, Written, model_totals};
use crate::{Batch, Database};
use pmusim_model::record::{Charge, Cost, Exit, Pattern, Record, Who};
use pmusim_model::{Cause, Cycle, Cycles, Event, VirtualAddress};
use tempfile::TempDir;

const UNRECORDED: usize = 2;
const REFILL: usize = 4;
const SLEEP: usize = 6;

/// Both cores take 30 cycles, and core 1 has a refill and sleeps for the last 20.
fn records() -> Vec<Record> {
    let context = |core| Record::Context { who: Who { core, ..Who::default() }, cycle: Cycle(0) };
    let charges = vec![Charge { index: 0, cost: Cost::Cycles(Cause::Kernel), amount: 10 }];
    let pass = || Record::Pass { pattern: 0, stack_pointer: 0 };
    vec![
        Record::Pattern(0, Box::new(Pattern::of_a64(VirtualAddress(0x1000), vec![0], charges, Exit::Jump))),
        context(0),
        Record::Idle { cause: Cause::Unrecorded, cycles: Cycles(30) },
        context(1),
        Record::Charge(Charge { index: 0, cost: Cost::Event(Event::L1D_CACHE_REFILL), amount: 3 }),
        pass(),
        Record::Idle { cause: Cause::Sleep, cycles: Cycles(20) },
    ]
}

/// The database and the error.
fn write_without(lost: usize) -> (Written, String) {
    let (folder, options) = (TempDir::new().unwrap(), WriterOptions { cores: 2, ..WriterOptions::default() });
    let (path, mut records) = (folder.path().join("test.db"), records());
    let recorded = model_totals(&records, &options);
    records.remove(lost);
    let mut writer = Writer::create(&path, options).unwrap();
    writer.send(Batch { records, notes: Vec::new() }).unwrap();
    let error = writer.finish(RunInfo { recorded, ..RunInfo::default() }).unwrap_err();
    (Written { database: Database::open(path).unwrap(), _folder: folder }, format!("{error:#}"))
}

#[test]
fn a_lost_charge_is_an_error_and_totals_keeps_the_models_count() {
    let (written, error) = write_without(REFILL);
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
fn a_lost_pass_shows_in_its_cycles_and_their_events() {
    let (_, error) = write_without(SLEEP - 1);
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
