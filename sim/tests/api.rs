//! The public API.

use pmusim::{BusTransaction, EventRecord, Observer, Simulation, Stall};
use std::collections::BTreeMap;

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../workloads/system/cores.elf");

#[derive(Default)]
struct Everything {
    events: BTreeMap<String, u64>,
    refills: BTreeMap<(u8, u64, u64), u64>,
    next_cycle: [u64; 4],
    transactions: u64,
}

impl Observer for Everything {
    fn event(&mut self, record: &EventRecord) {
        *self.events.entry(record.event.into()).or_default() += record.count;
        if record.event == "L1D_CACHE_REFILL" {
            *self.refills.entry((record.core, record.cycle, record.pc)).or_default() += record.count;
        }
    }

    fn stall(&mut self, stall: &Stall) {
        assert_eq!(self.next_cycle[usize::from(stall.core)], stall.start_cycle, "{stall:?}");
        self.next_cycle[usize::from(stall.core)] += stall.cycles;
    }

    fn bus(&mut self, _: &BusTransaction) {
        self.transactions += 1;
    }
}

#[test]
fn an_observer_sees_what_the_database_holds() {
    let (folder, mut seen) = (tempfile::tempdir().unwrap(), Everything::default());
    let path = folder.path().join("run.db");
    let counts =
        Simulation::new(PROGRAM).options(["--cores", "4", "--trace"]).database(&path).observe(&mut seen).unwrap();
    assert_eq!((counts.status(), counts.exit_code()), ("exited", 0));
    assert_eq!(seen.next_cycle, [counts.cycles(); 4]);
    assert_eq!(counts.cycle_stack().map(|(_, cycles)| cycles).sum::<u64>(), 4 * counts.cycles());

    let database = rusqlite::Connection::open(path).unwrap();
    let mut totals = database.prepare("SELECT event, sum(count) FROM totals WHERE count > 0 GROUP BY 1").unwrap();
    let totals: BTreeMap<String, u64> = totals.query_map([], |row| row.try_into()).unwrap().flatten().collect();
    assert_eq!(seen.events, totals);
    assert!(totals.iter().all(|(event, &count)| counts.event(event) == Some(count)));
    let mut refills =
        database.prepare("SELECT core, cycle, pc, count FROM cycle_events WHERE event = 'L1D_CACHE_REFILL'").unwrap();
    let refills = refills.query_map([], |row| row.try_into()).unwrap().flatten();
    assert!(seen.refills == refills.map(|(core, cycle, pc, count)| ((core, cycle, pc), count)).collect());
    assert_eq!(
        database.query_row("SELECT count(*) FROM bus_transactions", [], |row| row.get(0)),
        Ok(seen.transactions)
    );
}

#[test]
fn a_bad_option_is_an_error_of_one_line() {
    let error = Simulation::new(PROGRAM).options(["--max-cycles", "soon"]).run().err().unwrap().to_string();
    assert!(error.contains("--max-cycles") && !error.contains('\n'), "{error}");
}
