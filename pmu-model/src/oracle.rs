//! Answers the pipeline's probes from the memory system and the predictors, one at a time.
//! With [`pipeline::time`](crate::pipeline::time), this is the plain model, which the memo must equal.

use crate::memory::{Extent, Port};
use crate::pipeline::{Oracle, Probe, ProbeKind, Variant};
use crate::predictor::Predictor;
use crate::run::Run;
use pmusim_isa::{AccessKind, Branch, Class};

pub(crate) struct Live<'a> {
    pub run: &'a Run<'a>,
    pub port: Port<'a>,
    pub predictor: &'a mut Predictor,
    /// The cycle at which the run began, plus the cycles that it has lost to the memory system so far.
    pub start: u64,
}

#[inline]
pub(crate) fn variant(run: &Run, index: u8, kind: ProbeKind, last_store: Extent) -> Variant {
    let (descriptor, seen) = (&run.descriptors[usize::from(index)], run.observation(index));
    match (&descriptor.access, kind) {
        (Some(access), _) => {
            let extent = Extent { address: seen.address, bytes: access.bytes };
            let forwarded = kind == ProbeKind::LoadAfterStore && extent.overlaps(last_store);
            Variant::of_access(access, seen).with(Variant::FORWARDED, forwarded)
        }
        (None, ProbeKind::Operands) => Variant::of_operands(descriptor.class, seen.operands()),
        (None, _) => Variant(0),
    }
}

impl Oracle for Live<'_> {
    fn variant(&mut self, index: u8, kind: ProbeKind) -> Variant {
        variant(self.run, index, kind, self.port.own.last_store)
    }

    #[inline]
    fn delay(&mut self, probe: Probe) -> u8 {
        let (run, port, index) = (self.run, &mut self.port, probe.index);
        let time = self.start.saturating_add_signed(probe.time.into());
        let descriptor = &run.descriptors[usize::from(index)];
        port.ledger.blame(index, None);
        let delay = match (probe.kind, &descriptor.access) {
            (ProbeKind::Fetch, _) => port.fetch(run.pc_at(index), run.location_at(index), time, probe.slack.into()),
            (ProbeKind::Barrier, _) => port.barrier(descriptor.class == Class::SyncBarrier, time),
            (_, Some(access)) => {
                let names_data = !matches!(access.kind, AccessKind::SetWay { .. });
                port.ledger.blame(index, names_data.then_some(run.observation(index).address));
                port.access(access, run.observation(index), time)
            }
            (_, None) => 0,
        };
        self.start += delay.saturating_sub(probe.slack.into());
        u8::try_from(delay).unwrap_or(u8::MAX)
    }

    fn mispredicted(&mut self, index: u8) -> bool {
        let (run, pc) = (self.run, self.run.pc_at(index));
        match run.descriptors[usize::from(index)].branch {
            Some(Branch::Conditional { .. }) => self.predictor.conditional(pc, run.taken && index == run.last()),
            branch => self.predictor.unconditional(branch.into(), pc, run.next_pc),
        }
    }
}
