//! Says what every core waits for, and tells a program that hangs from one that has ended.

use super::Referee;
use super::trial::{Sequel, try_out};
use crate::devices::{Obstacle, WaitingInterrupt};
use crate::doctor::Symptom;
use crate::machine::{Activity, Core};
use pmusim_isa::VirtualAddress;

/// An interrupt that is raised, or is set to be, and that the controller will not pass on.
#[derive(Clone, Copy)]
pub struct HeldInterrupt {
    pub waiting: WaitingInterrupt,
    pub is_raised: bool,
    /// The instruction that put up the obstacle. With none, that has stood since reset.
    pub author: Option<VirtualAddress>,
}

/// What is wrong with a core, and the instruction at which it waits.
pub struct Complaint {
    pub core: usize,
    pub pc: VirtualAddress,
    pub symptom: Symptom,
}

/// Where a core that is stuck has stopped.
pub(super) fn resting_place(core: &Core) -> VirtualAddress {
    if core.is_running() { core.cpu.next_pc() } else { core.cpu.previous_pc() }
}

fn takes_interrupts(core: &Core) -> bool {
    core.cpu.interrupt(true, true).is_some()
}

impl Referee<'_> {
    /// Of a core that is stuck.
    fn sequel(&self, core: &Core) -> Sequel {
        match core.activity {
            _ if core.evidence.is_parked(&core.cpu) => Sequel::Ends,
            Activity::WaitingForEvent | Activity::WaitingForInterrupt => try_out(&core.cpu),
            Activity::Suspended => Sequel::GoesOn(None),
            Activity::Running | Activity::NoThread | Activity::Off => Sequel::Ends,
        }
    }

    /// A kernel parks its cores in ways of its own.
    fn is_bare_metal(&self) -> bool {
        !self.conduct.faults_routinely && !self.conduct.is_user_program
    }

    pub(super) fn describe_core(&self, core: &Core) -> String {
        let (number, place) = (core.number(), self.place(core.number(), resting_place(core)));
        match (core.activity, self.sequel(core)) {
            (Activity::Off, _) => format!("core {number} is powered off"),
            (Activity::Running, _) => format!("core {number} is in an endless loop at {place}"),
            (Activity::WaitingForEvent, Sequel::Polls(Some(address))) => {
                format!("core {number} is waiting for an event and for a change at {address:#x}, at {place}")
            }
            (Activity::WaitingForEvent, _) => format!("core {number} is waiting for an event at {place}"),
            _ => format!("core {number} is waiting for an interrupt at {place}"),
        }
    }

    /// The cores that sleep in `wfe` though what they wait for has been written, and for which no event is on its way.
    pub fn missing_events(&self) -> Vec<Complaint> {
        let sleeps_on = |core: &&Core| {
            let has_event = core.cpu.event || core.cpu.monitor_is_broken();
            core.activity == Activity::WaitingForEvent
                && !has_event
                && self.outlook.ready_cycle(core.number()).is_none()
        };
        let complain = |core: &Core| {
            let (Sequel::GoesOn(Some(address)) | Sequel::SendsEvent(Some(address))) = self.sequel(core) else {
                return None;
            };
            let what =
                format!("core {} sleeps in WFE on {address:#x}, which was written with no SEV after it", core.number());
            Some(Complaint { core: core.number(), pc: resting_place(core), symptom: Symptom::MissingEvent { what } })
        };
        let mut complaints =
            Vec::from_iter(self.cores.iter().filter(|_| self.is_bare_metal()).filter(sleeps_on).filter_map(complain));
        // A limit may have stopped the writer between its store and its `sev`.
        let sends = |core: &Core| core.is_running() && matches!(try_out(&core.cpu), Sequel::SendsEvent(_));
        complaints.retain(|_| !self.cores.iter().any(sends));
        complaints
    }

    /// The interrupts that a stuck core seems to want, and cannot get. One that has ended may have shut them out.
    fn unheard_interrupts(&self, held: &[HeldInterrupt]) -> Vec<Complaint> {
        let complain = |held: &HeldInterrupt| {
            let (core, obstacle) = (&self.cores[held.waiting.core], held.waiting.obstacle?);
            let listens =
                takes_interrupts(core) || matches!(core.activity, Activity::WaitingForInterrupt | Activity::Suspended);
            let is_oversight =
                held.author.is_none() || matches!(obstacle, Obstacle::Active(_)) && !core.interrupts.is_in_handler();
            let is_wanted = match self.sequel(core) {
                Sequel::Ends => takes_interrupts(core) && core.activity != Activity::Off && is_oversight,
                _ => listens,
            };
            let symptom =
                Symptom::HeldInterrupt { intid: held.waiting.pending.intid, what: self.describe_held(held, obstacle) };
            is_wanted.then_some(Complaint { core: core.number(), pc: resting_place(core), symptom })
        };
        held.iter().filter(|_| self.is_bare_metal()).filter_map(complain).collect()
    }

    fn describe_held(&self, held: &HeldInterrupt, obstacle: Obstacle) -> String {
        let WaitingInterrupt { core, pending, .. } = held.waiting;
        let why = match obstacle {
            Obstacle::Disabled(_) => "disabled at the interrupt controller".into(),
            Obstacle::Unrouted(_) => "routed to no core".into(),
            Obstacle::Distributor => "its group is disabled in the GIC's distributor (GICD_CTLR)".into(),
            Obstacle::Interface(core) => format!("its group is disabled in the GIC's interface of core {core}"),
            Obstacle::PriorityMask(core) => format!("held back by the priority mask of core {core}"),
            Obstacle::Active(other) => {
                format!("held back by INTID {}, which was acknowledged and never ended", other.intid)
            }
            Obstacle::RunningPriority(core) => format!("held back by a priority that core {core} never dropped"),
        };
        let state =
            if held.is_raised { "is raised".into() } else { format!("is due at cycle {}", pending.raised_cycle.0) };
        let since = held.author.map_or("reset".into(), |pc| self.place(core, pc));
        format!("INTID {} {state} but {why}, since {since}", pending.intid)
    }

    /// What is wrong when every core is stuck.
    pub fn complaints(&self, held: &[HeldInterrupt]) -> Vec<Complaint> {
        self.unheard_interrupts(held).into_iter().chain(self.missing_events()).collect()
    }

    /// Whether the first core has more to do once it is woken, and there is a sign that it was meant to be.
    pub(super) fn hangs(&self, complaints: &[Complaint]) -> bool {
        let first = &self.cores[0];
        let needs_event = first.activity == Activity::WaitingForEvent && !takes_interrupts(first);
        self.is_bare_metal() && self.sequel(first) != Sequel::Ends && (needs_event || !complaints.is_empty())
    }
}
