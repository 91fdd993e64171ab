//! An instruction's one access to memory.
//!
//! Semantics know only the fast path: a hit in the software TLB. On a miss they give up with no
//! effect, and [`retry`] runs them again, either with the TLB filled or, for anything awkward (a
//! device, two pages, code, big-endian data), against a scratch copy of the bytes.

use super::ram::{copy_from_cells, copy_to_cells};
use super::tlb::{Entry, Handling};
use super::{PAGE_BYTES, PAGE_MASK};
use crate::block::{Ending, Executed, MAX_BLOCK_LENGTH};
use crate::op::{Op, continue_after};
use crate::system::sctlr;
use crate::{
    Cpu, DeviceAccess, Exception, ExceptionKind, Fault, FaultKind, Intent, Location, MemoryType, Observation, Stop,
};

const MAX_ACCESS_BYTES: usize = 64;
/// The low bits of a key: what is misaligned about the stack pointer, and about an address that must be aligned.
const STACK_BITS: u64 = 0xf;
const ALIGNMENT_SHIFT: u32 = 4;

pub(crate) struct Miss;

/// Where an instruction wants to access memory.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub address: u64,
    /// Non-zero if the access may be misaligned; it then spoils the TLB's key.
    suspect: u64,
    unprivileged: bool,
}

impl Place {
    #[inline(always)]
    pub fn new(op: &Op, base: u64, offset: u64) -> Place {
        Place { address: base.wrapping_add(offset), suspect: base & u64::from(op.small[1]), unprivileged: false }
    }

    /// With EL0's permissions, if the core is at EL1.
    #[inline(always)]
    pub fn unprivileged(self) -> Place {
        Place { unprivileged: true, ..self }
    }

    /// It faults unless aligned to `bytes`, whatever the memory type.
    #[inline(always)]
    pub fn aligned_to(self, bytes: usize) -> Place {
        Place { suspect: self.suspect | (self.address % bytes as u64) << ALIGNMENT_SHIFT, ..self }
    }

    /// An entry is chosen by the first byte's page and compared with the last's, so a crossing never hits.
    #[inline(always)]
    fn key(self, bytes: usize) -> u64 {
        self.address.wrapping_add(bytes as u64 - 1) & PAGE_MASK | self.suspect
    }
}

/// The access that last missed.
#[derive(Clone, Copy, Default)]
pub(crate) struct PendingAccess {
    place: Place,
    bytes: u8,
    write: bool,
    /// A device's answer is in the scratch page.
    supplied: bool,
}

impl Op {
    pub(crate) fn describe_access(&mut self, element_bytes: u8, stack_based: bool) {
        self.small[1] = if stack_based { STACK_BITS as u8 } else { 0 };
        self.small[2] = element_bytes;
    }

    fn element_bytes(&self) -> u8 {
        self.small[2]
    }
}

impl Cpu {
    #[inline(always)]
    pub(crate) fn observation(&mut self, op: &Op) -> &mut Observation {
        &mut self.observations[usize::from(op.index) % MAX_BLOCK_LENGTH]
    }

    #[inline(always)]
    fn host_pointer(&mut self, op: &Op, place: Place, bytes: usize, write: bool) -> Result<*mut u8, Miss> {
        assert!((1..=MAX_ACCESS_BYTES).contains(&bytes));
        let entry = self.tlb.entry(place.address, place.unprivileged);
        if entry.tags[usize::from(write)] != place.key(bytes) {
            std::hint::cold_path();
            (self.pending.place, self.pending.bytes, self.pending.write) = (place, bytes as u8, write);
            return Err(Miss);
        }
        let (host, location) =
            (place.address.wrapping_add(entry.to_host), place.address.wrapping_add(entry.to_location));
        let observation = self.observation(op);
        (observation.address, observation.location) = (place.address, Location(location));
        Ok(std::ptr::with_exposed_provenance_mut(host as usize))
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    pub(crate) fn load(&mut self, op: &Op, place: Place, bytes: &mut [u8]) -> Result<(), Miss> {
        let host = self.host_pointer(op, place, bytes.len(), false)?;
        // SAFETY: a hit means that the access lies within one page of cells (or the scratch page) of `self.ram`.
        unsafe { host.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    pub(crate) fn store(&mut self, op: &Op, place: Place, bytes: &[u8]) -> Result<(), Miss> {
        let host = self.host_pointer(op, place, bytes.len(), true)?;
        // SAFETY: as for `load`; cells may be written through a shared reference, and `Ram` stays on one thread.
        unsafe { host.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    /// Answers a [`Stop::DeviceRead`].
    pub fn supply(&mut self, bytes: &[u8]) {
        copy_to_cells(bytes, self.ram.scratch());
        self.pending.supplied = true;
    }

    /// Forgets every translation.
    pub fn flush_translations(&mut self) {
        self.tlb.flush();
    }

    /// Makes this core notice its writes to code that any core has decoded. Call it when the core's turn comes.
    #[inline]
    pub fn protect_code(&mut self) {
        let code = self.ram.code();
        if self.tlb.code_epoch != code.epoch {
            self.tlb.code_epoch = code.epoch;
            self.tlb.guard_writes(|address| code.page_holds_code(address));
        }
    }

    /// Translates a data address as the running instruction sees it, and remembers the answer.
    pub(crate) fn locate(&mut self, address: u64, write: bool, unprivileged: bool) -> Result<Location, Fault> {
        if let Some(location) = self.tlb.entry(address, unprivileged).location(address, write) {
            return Ok(location);
        }
        let el = if unprivileged && self.el == 1 { 0 } else { self.el };
        let intent = if write { Intent::Write } else { Intent::Read };
        let translation = self.translate_for_slot(self.tlb.data_slot(address, unprivileged), address, intent, el)?;
        let location = translation.location;
        let page = self.ram.cells(location.address() & PAGE_MASK, PAGE_BYTES as usize);
        let host = page.map_or(0, |page| page.as_ptr().expose_provenance() as u64 + address % PAGE_BYTES);
        let plain = page.is_some()
            && !self.checks_alignment(location)
            && !self.big_endian()
            && self.watching(address & PAGE_MASK, PAGE_BYTES).next().is_none();
        let handling = |allowed: bool, direct: bool| match (allowed, direct) {
            (false, _) => Handling::Forbidden,
            (true, false) => Handling::Careful,
            (true, true) => Handling::Direct,
        };
        let direct_writes = plain && !self.ram.code().page_holds_code(location.address());
        if direct_writes && translation.writable {
            self.ram.mark_written(location.address());
        }
        let how = [handling(translation.readable, plain), handling(translation.writable, direct_writes)];
        self.tlb.insert(address, unprivileged, location, host, how);
        Ok(location)
    }

    /// Where the instruction at the PC is.
    pub(crate) fn translate_pc(&mut self) -> Result<Location, Exception> {
        self.pc = self.without_tag(self.pc, self.el);
        if !self.pc.is_multiple_of(4) {
            return Err(self.route(ExceptionKind::PcAlignment));
        }
        if let Some(location) = self.tlb.fetch_location(self.pc) {
            return Ok(location);
        }
        let translation = self.translate_for_slot(self.tlb.fetch_walk_slot(self.pc), self.pc, Intent::Fetch, self.el);
        let abort = |fault: Fault| self.route(ExceptionKind::InstructionAbort(fault));
        let location = translation.map_err(abort)?.location;
        if !self.ram.contains(location.address(), 4) {
            return Err(abort(Fault::new(FaultKind::External, self.pc, Intent::Fetch)));
        }
        if self.illegal {
            return Err(self.route(ExceptionKind::IllegalState));
        }
        self.tlb.insert_fetch(self.pc, location);
        Ok(location)
    }

    fn checks_alignment(&self, location: Location) -> bool {
        location.memory_type() == MemoryType::Device || self.sctlr() & sctlr::A != 0
    }

    fn big_endian(&self) -> bool {
        self.sctlr() & if self.el == 0 { sctlr::E0E } else { sctlr::EE } != 0
    }

    /// Checks the pending access, and finds its first byte and the page of its last.
    fn check_pending(&mut self, element_bytes: u8) -> Result<[Location; 2], ExceptionKind> {
        let PendingAccess { place, bytes, write, .. } = self.pending;
        if place.suspect & STACK_BITS != 0 && self.sctlr() & if self.el == 0 { sctlr::SA0 } else { sctlr::SA } != 0 {
            return Err(ExceptionKind::SpAlignment);
        }
        let intent = if write { Intent::Write } else { Intent::Read };
        let fault = |kind: FaultKind| ExceptionKind::DataAbort(Fault::new(kind, place.address, intent));
        let misaligned = !place.address.is_multiple_of(element_bytes.into());
        if place.suspect >> ALIGNMENT_SHIFT != 0 || misaligned && self.sctlr() & sctlr::A != 0 {
            return Err(fault(FaultKind::Alignment));
        }
        let first = self.locate(place.address, write, place.unprivileged).map_err(ExceptionKind::DataAbort)?;
        let last_page = place.key(bytes.into()) & PAGE_MASK;
        let crosses = last_page != place.address & PAGE_MASK;
        let last = match crosses {
            true => self.locate(last_page, write, place.unprivileged).map_err(ExceptionKind::DataAbort)?,
            false => first,
        };
        if misaligned && [first, last].iter().any(|location| location.memory_type() == MemoryType::Device) {
            return Err(fault(FaultKind::DeviceAlignment));
        }
        if crosses && ![first, last].iter().all(|location| self.ram.contains(location.address(), 1)) {
            return Err(fault(FaultKind::External));
        }
        Ok([first, last])
    }

    /// Runs `op` alone with its pending access served from `data`, or stored there.
    fn run_on_scratch(&mut self, op: &Op, location: Location, data: &mut [u8]) -> Executed {
        let place = self.pending.place;
        let swap_bytes = |data: &mut [u8], big_endian: bool| {
            if big_endian {
                data.chunks_mut(op.element_bytes().into()).for_each(<[u8]>::reverse);
            }
        };
        swap_bytes(data, self.big_endian());
        copy_to_cells(data, self.ram.scratch());
        let entry = Entry {
            tags: [place.key(data.len()); 2],
            to_host: (self.ram.scratch().as_ptr().expose_provenance() as u64).wrapping_sub(place.address),
            to_location: location.0.wrapping_sub(place.address),
        };
        let displaced = self.tlb.swap(place.address, place.unprivileged, entry);
        let executed = (op.handler)(self, op, &[]);
        self.tlb.swap(place.address, place.unprivileged, displaced);
        copy_from_cells(self.ram.scratch(), data);
        swap_bytes(data, self.big_endian());
        executed
    }

    fn access_device(&mut self, op: &Op, location: Location) -> Executed {
        let PendingAccess { bytes, write, supplied, .. } = self.pending;
        let element_bytes = op.element_bytes().min(8);
        let mut access =
            DeviceAccess { address: location.address(), bytes, element_bytes, data: [0; MAX_ACCESS_BYTES] };
        if !write && !supplied {
            self.abort(Stop::DeviceRead(access));
            return Executed { retired: op.index, ending: Ending::Stop };
        }
        self.pending.supplied = false;
        copy_from_cells(self.ram.scratch(), &mut access.data);
        let executed = self.run_on_scratch(op, location, &mut access.data[..bytes.into()]);
        if !write {
            return executed;
        }
        self.finish(Stop::DeviceWrite(access));
        Executed { ending: Ending::Stop, ..executed }
    }

    fn access_ram(&mut self, op: &Op, [first, last]: [Location; 2]) -> Executed {
        let PendingAccess { place, bytes, write, .. } = self.pending;
        let data = &mut [0; MAX_ACCESS_BYTES][..bytes.into()];
        let split = data.len().min((PAGE_BYTES - place.address % PAGE_BYTES) as usize);
        if !write {
            self.ram.read(first.address(), &mut data[..split]);
            self.ram.read(last.address(), &mut data[split..]);
        }
        let executed = self.run_on_scratch(op, first, data);
        self.observation(op).next_page = last;
        if write {
            self.ram.write(first.address(), &data[..split]);
            if split < data.len() {
                self.ram.write(last.address(), &data[split..]);
            }
            if !self.ram.code().rewritten.is_empty() {
                self.finish(Stop::CodeModified);
                return Executed { ending: Ending::Stop, ..executed };
            }
        }
        executed
    }
}

/// Completes an instruction whose access missed, and goes on with its block.
#[cold]
#[inline(never)]
pub(crate) fn retry(cpu: &mut Cpu, op: &Op, rest: &[Op]) -> Executed {
    let locations = match cpu.check_pending(op.element_bytes()) {
        Ok(locations) => locations,
        Err(kind) => {
            cpu.raise(kind);
            return Executed { retired: op.index, ending: Ending::Stop };
        }
    };
    let PendingAccess { place, bytes, write, .. } = cpu.pending;
    if cpu.tlb.entry(place.address, place.unprivileged).tags[usize::from(write)] == place.key(bytes.into()) {
        return (op.handler)(cpu, op, rest);
    }
    let hit =
        cpu.watching(place.address, bytes.into()).find(|watched| if write { watched.writes } else { watched.reads });
    if let Some(&watched) = hit {
        cpu.abort(Stop::Watchpoint(watched));
        return Executed { retired: op.index, ending: Ending::Stop };
    }
    let executed = match cpu.ram.contains(locations[0].address(), 1) {
        true => cpu.access_ram(op, locations),
        false => cpu.access_device(op, locations[0]),
    };
    if executed.ending == Ending::End { continue_after(cpu, op, rest) } else { executed }
}
