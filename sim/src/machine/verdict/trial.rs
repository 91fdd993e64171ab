//! Finds out what a core would do next, by running a copy of it that may change nothing.

use pmusim_isa::{AccessKind, Branch, CodeCache, Cpu, PassEnd, Stop, VirtualAddress};

/// Enough for the way round a loop that waits, through a few calls.
const MAX_INSTRUCTIONS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sequel {
    /// It would only wait or loop again whatever memory held, or run off the end of its code.
    Ends,
    /// It would look at this address, if at any, and wait again.
    Polls(Option<VirtualAddress>),
    /// It would get on with something, maybe because of what it found at this address.
    GoesOn(Option<VirtualAddress>),
    /// The same, by sending an event.
    SendsEvent(Option<VirtualAddress>),
}

/// `original` is running, or has just run a `wfi` or `wfe`.
pub fn try_out(original: &Cpu) -> Sequel {
    let (mut cpu, mut code) = (Cpu::new(*original.config(), original.ram().clone()), CodeCache::default());
    cpu.restore(&original.save());
    // The last load before the first decision is taken to be what the core waits for.
    let (mut awaited, mut decides, mut has_stored) = (None, false, false);
    for _ in 0..MAX_INSTRUCTIONS {
        let Ok(runnable) = code.fetch(&mut cpu) else { return Sequel::Ends };
        let (pc, descriptor) = (cpu.next_pc(), &runnable.block.descriptors()[0]);
        let kind = descriptor.access.map(|access| access.kind);
        if !matches!(kind, None | Some(AccessKind::Load | AccessKind::Prefetch { .. })) {
            has_stored |= decides;
            cpu.pc = runnable.block.pc_at(1).0;
            continue;
        }
        let executed = runnable.execute(&mut cpu, 1);
        let stop = (executed.end == PassEnd::Stop).then(|| cpu.take_stop());
        if stop.is_none() && kind == Some(AccessKind::Load) && !decides {
            awaited = Some(cpu.retired(&runnable.block, 1, false).address_of(0));
        }
        decides |= matches!(descriptor.branch, Some(Branch::Conditional { .. }));
        let waits = matches!(stop, Some(Stop::WaitForEvent | Stop::WaitForInterrupt));
        let is_back = waits && cpu.pc == original.pc;
        match stop {
            _ if is_back && decides && !has_stored => return Sequel::Polls(awaited),
            _ if waits || cpu.next_pc() == pc && stop.is_none() => {
                return if decides { Sequel::GoesOn(awaited) } else { Sequel::Ends };
            }
            None | Some(Stop::Synchronize | Stop::Marker { .. }) => {}
            Some(Stop::WriteRegister { reg, value }) => cpu.write_register(reg, value),
            // What it has not stored, it cannot load again, so a fault proves nothing.
            Some(Stop::Exception(_)) if !decides => return Sequel::Ends,
            Some(Stop::SendEvent) => return Sequel::SendsEvent(awaited.filter(|_| decides)),
            Some(_) => break,
        }
    }
    Sequel::GoesOn(awaited.filter(|_| decides))
}
