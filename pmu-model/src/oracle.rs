//! Answers the pipeline's probes from the memory system and the predictors, one at a time.
//! With [`pipeline::time`](crate::pipeline::time), this is the plain model, which every faster path must equal.

use crate::memory::{AccessExtent, Port};
use crate::pipeline::{Oracle, Probe, ProbeKind, Variant};
use crate::predictor::Predictor;
use crate::{Cycle, Cycles};
use pmusim_isa::{AccessKind, Branch, Class, Retired};

pub(crate) struct LiveOracle<'a> {
    pub retired: &'a Retired<'a>,
    pub port: Port<'a>,
    pub predictor: &'a mut Predictor,
    /// The cycle at which the pass began, plus the cycles that it has lost to the memory system so far.
    pub start: Cycle,
}

#[inline]
pub(crate) fn variant(retired: &Retired, index: u8, kind: ProbeKind, last_store: AccessExtent) -> Variant {
    match (kind, retired.accesses_of(index).first()) {
        (ProbeKind::Operands, _) => Variant::of_operands(retired.descriptor(index).class, retired.operands(index)),
        (ProbeKind::Fetch | ProbeKind::Barrier, _) => Variant(0),
        (_, None) => Variant::ABANDONED,
        (_, Some(first)) => {
            let extent = AccessExtent { address: first.address, bytes: first.whole.bytes };
            Variant::of_access(first)
                .with(Variant::FORWARDED, kind == ProbeKind::LoadAfterStore && extent.overlaps(last_store))
        }
    }
}

impl Oracle for LiveOracle<'_> {
    fn variant(&mut self, index: u8, kind: ProbeKind) -> Variant {
        variant(self.retired, index, kind, self.port.own.last_store)
    }

    #[inline]
    fn delay(&mut self, probe: Probe) -> u8 {
        let (retired, port, index) = (self.retired, &mut self.port, probe.index);
        let (time, slack) = (Cycle(self.start.0.saturating_add_signed(probe.time.into())), Cycles(probe.slack.into()));
        port.ledger.blame(index, None);
        let delay = match probe.kind {
            ProbeKind::Fetch => port.fetch(retired.pc_at(index), retired.location_at(index), time, slack),
            ProbeKind::Barrier => port.barrier(retired.descriptor(index).class == Class::SyncBarrier, time),
            ProbeKind::Operands => Cycles::ZERO,
            ProbeKind::Load | ProbeKind::Store | ProbeKind::LoadAfterStore | ProbeKind::Special => {
                let accesses = retired.accesses_of(index);
                let of_data = accesses.first().filter(|first| !matches!(first.whole.kind, AccessKind::SetWay { .. }));
                port.ledger.blame(index, of_data.map(|first| first.address));
                port.access(&accesses, time)
            }
        };
        self.start += delay.saturating_sub(slack);
        u8::try_from(delay.0).unwrap_or(u8::MAX)
    }

    fn mispredicted(&mut self, index: u8) -> bool {
        let retired = self.retired;
        match retired.descriptor(index).branch {
            Some(Branch::Conditional { .. }) => {
                self.predictor.conditional(retired.pc_at(index), retired.taken && index == retired.last())
            }
            branch => self.predictor.unconditional(branch.into(), retired),
        }
    }
}
