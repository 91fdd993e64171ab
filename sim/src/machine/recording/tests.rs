//! Two cores that run apart, one of which starts and stops the recording.

use super::*;
use crate::machine::engine::RunLimits;
use crate::machine::testing::cores_with;
use crate::machine::{Activity, Watch};
use pmusim_model::Event;

struct Rig {
    cores: Vec<Core>,
    engine: Engine,
    recording: Recording,
}

impl Rig {
    /// Untimed, so that a cycle is an instruction.
    fn new() -> Rig {
        let (cores, mut engine) = cores_with(2, &[0x9100_0400, 0x17ff_ffff]);
        engine.set_timing(false);
        Rig { cores, engine, recording: Recording::default() }
    }

    fn run(&mut self, core: usize, until: u64) {
        while self.engine.cycle(core) < Cycle(until) {
            let exact = self.recording.follow(&mut self.cores[core], &mut self.engine).min(Cycle(until));
            let limits = RunLimits { core, horizon: Cycle::NEVER, exact, follows_handler: false };
            self.engine.run(&mut self.cores, limits, &Watch::default());
        }
    }

    /// Each core's instructions, sleep and unrecorded cycles.
    fn finish(&mut self, earliest: u64) -> Vec<[u64; 3]> {
        self.recording.stop(0, Cycle(earliest), &mut self.cores, &mut self.engine);
        self.recording.end(&mut self.cores, &mut self.engine);
        let summary = |totals: &Totals| [totals[Event::INST_RETIRED], totals[Cause::Sleep], totals[Cause::Unrecorded]];
        Recorded::of(&self.cores, &mut self.engine).cores.iter().map(summary).collect()
    }
}

#[test]
fn what_a_core_lacks_at_the_edges_is_unrecorded_and_not_sleep() {
    let mut rig = Rig::new();
    rig.run(0, 100);
    rig.run(1, 130);
    rig.recording.start(Edges::Together, 0, Cycle(100), &mut rig.cores, &mut rig.engine);
    rig.run(0, 500);
    rig.run(1, 480);
    assert_eq!(rig.finish(480), [[400, 0, 0], [350, 0, 50]]);
}

#[test]
fn a_core_that_sleeps_through_a_period_sleeps_for_just_that_long() {
    let mut rig = Rig::new();
    rig.cores[1].activity = Activity::WaitingForInterrupt;
    rig.run(0, 100);
    rig.recording.start(Edges::Together, 0, Cycle(100), &mut rig.cores, &mut rig.engine);
    rig.run(0, 300);
    assert_eq!(rig.finish(300), [[200, 0, 0], [0, 200, 0]]);
}
