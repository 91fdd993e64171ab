//! Random instructions with random addresses and branches, priced in ways that must all agree.

use super::*;
use crate::memory::tests::{FourLevels, SPACE};
use crate::record::Pattern;
use pmusim_isa::{AccessKind, Block, Branch, Decoded, Descriptor, Journal, Location, MemoryType, WalkSource};
use pmusim_notation::units::Size;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use std::collections::BTreeMap;

const CORES: usize = 3;
const CODE: u64 = 0x10_0000;
const CODE_WORDS: usize = 16 * 1024;
const BLOCKS: usize = 15_000;

struct Random(TestRng);

impl Random {
    fn new(seed: u8) -> Random {
        Random(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.0.next_u64() % limit
    }
}

struct Program {
    words: Vec<u32>,
    descriptors: Vec<Descriptor>,
}

impl Program {
    fn random(random: &mut Random) -> Program {
        // ldr x0, [x1]; str q0, [x1]; st1 {v0-v3}, [x1]; b.ne; b; dc zva; prfm pldl1keep; prfm pldl2keep; dmb; dc civac;
        // dc cisw
        const COMMON: [u32; 11] = [
            0xf940_0020,
            0x3d80_0020,
            0x4c00_2020,
            0x5400_0021,
            0x1400_0001,
            0xd50b_7420,
            0xf980_0020,
            0xf980_0022,
            0xd503_3bbf,
            0xd50b_7e20,
            0xd508_7e40,
        ];
        let encodings: Vec<_> = pmusim_isa::encodings().collect();
        let instructions = std::iter::repeat_with(|| {
            let encoding = encodings[random.below(encodings.len() as u64) as usize];
            // Few registers, so that there are many dependencies.
            let any = encoding.bits | random.0.next_u32() & !encoding.mask & !0x001c_739c;
            let word = *COMMON.get(random.below(30) as usize).unwrap_or(&any);
            Some((word, pmusim_isa::describe(word, CODE)?))
        });
        let (words, descriptors) = instructions.flatten().take(CODE_WORDS).unzip();
        Program { words, descriptors }
    }
}

fn location(address: u64) -> Location {
    let memory_type = match address >> 12 & 255 {
        9 => MemoryType::Uncached,
        200 => MemoryType::Device,
        _ => MemoryType::Cached,
    };
    Location::new(address ^ 0x5000, memory_type)
}

pub(crate) fn block_of(id: u32, pc: u64, location: Location, words: &[u32]) -> Block {
    let decoded = |&word: &u32| Decoded { word, bytes: 4, descriptor: pmusim_isa::describe(word, pc).unwrap() };
    Block::new(id, VirtualAddress(pc), location, words.iter().map(decoded).collect())
}

/// Through the whole block, to no branch.
pub(crate) fn pass_through<'a>(block: &'a Block, journal: &'a Journal) -> Retired<'a> {
    let (count, next_pc) = (block.words().len() as u8, block.pc.offset(block.bytes()));
    Retired { block, count, taken: false, effect: None, next_pc, stack_pointer: 0, space: SPACE, journal }
}

/// What running an instruction has shown.
#[derive(Default)]
struct Seen {
    address: u64,
    abandoned: bool,
    operands: (u64, u64),
}

impl Seen {
    fn note(&self, index: u8, journal: &mut Journal) {
        let (address, next_page) = (VirtualAddress(self.address), VirtualAddress((self.address | 0xfff) + 1));
        journal.note_access(index, address, location(address.0));
        journal.note_next_page(index, location(next_page.0));
        journal.note_abandoned(index, self.abandoned);
        journal.note_operands(index, self.operands.0, self.operands.1);
        [address, next_page].into_iter().for_each(|address| journal.note_walk(address, FourLevels.walk(address)));
    }
}

fn observe(descriptor: &Descriptor, stream: &mut u64, random: &mut Random) -> Seen {
    let mut seen = Seen::default();
    let Some(access) = descriptor.access else {
        seen.operands = (random.0.next_u64() >> random.below(64), random.0.next_u64() >> random.below(64));
        return seen;
    };
    let streams = access.kind == AccessKind::Store && (access.bytes >= 16 || *stream & 0x2000 == 0);
    seen.address = match random.below(20) {
        _ if streams => std::mem::replace(stream, *stream + u64::from(access.bytes)),
        _ if access.kind == AccessKind::Store => 0x4000 + random.below(40) * 8,
        0 => random.below(4 << 20),
        1 => *stream - random.below(3) * 2048,
        2 => 0x4ff0 + random.below(32),
        3 if random.below(2) == 0 => 0x9000,
        4..10 => *stream - 8,
        _ => 0x4000 + random.below(100) * 16,
    };
    if access.kind == AccessKind::ZeroLine {
        seen.address &= !63;
    }
    seen.abandoned = random.below(8) == 0;
    seen
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Memoised,
    Plain,
    OneAtATime,
    Restored,
    Unrecorded,
}

/// The totals of each core, and the records.
fn simulate(program: &Program, seed: u8, way: Way) -> (Vec<Totals>, Vec<Record>) {
    simulate_with_gaps(program, seed, way, false)
}

/// With `gaps`, every other 700 blocks are only kept warm.
fn simulate_with_gaps(program: &Program, seed: u8, way: Way, gaps: bool) -> (Vec<Totals>, Vec<Record>) {
    let random = &mut Random::new(seed);
    let mut config = Config::default();
    (config.l1i.size, config.l1d.size, config.l2.size) = (Size::kib(4), Size::kib(8), Size::kib(64));
    let mut cluster = Cluster::new(&config, CORES, 1_000_000_000);
    if way == Way::Plain {
        cluster.use_plain_model();
    }
    let mut records = Records { enabled: way != Way::Unrecorded, buffer: Vec::new() };
    let (mut places, mut streams) = ([0; CORES], [1 << 24, 2 << 24, 3 << 24]);
    let mut journal = Journal::default();
    let pc_of = |place: usize| CODE + 4 * place as u64;
    for step in 0..BLOCKS {
        let is_timed = !gaps || step / 700 % 2 == 0;
        cluster.set_upkeep(Upkeep::Warm, &config);
        if is_timed {
            cluster.resume_timing();
        }
        let core = (0..CORES).min_by_key(|&core| cluster.cycle(core).0 / 200).unwrap();
        let who = crate::record::Who { core: core as u8, ..Default::default() };
        records.push(Record::Context { who, cycle: cluster.cycle(core) });

        let (first, mut seen, mut taken) = (places[core], Vec::new(), false);
        while !taken && (seen.is_empty() || !(first + seen.len()).is_multiple_of(64)) {
            let descriptor = &program.descriptors[first + seen.len()];
            seen.push(observe(descriptor, &mut streams[core], random));
            taken = descriptor
                .branch
                .is_some_and(|branch| !matches!(branch, Branch::Conditional { .. }) || random.below(2) == 0);
        }
        let end = first + seen.len();
        let reach = if random.below(20) == 0 { CODE_WORDS } else { 300 };
        places[core] = if taken { random.below(reach as u64 / 20) as usize * 20 } else { end % CODE_WORDS };

        let what = TlbInvalidation { regime: 1, address: None, asid: None, vmid: None };
        let write = |sys: Sys, value| Some(Effect::Write { reg: sys.encoding(), value });
        let effect = match random.below(2000) {
            0 => Some(Effect::Maintenance(Maintenance::Tlb { what, broadcast: true })),
            1 => Some(Effect::Maintenance(Maintenance::InstructionCache { broadcast: true })),
            2 => write(Sys::CPUACTLR_EL1, random.0.next_u64()),
            3..7 => write(Sys::CPUACTLR_EL1, Control::RESET.0),
            7..12 => write(Sys::CONTEXTIDR_EL1, 1),
            _ => None,
        };
        let length = if way == Way::OneAtATime { 1 } else { seen.len() };
        for (start, seen) in (first..).step_by(length).zip(seen.chunks(length)) {
            let (pc, is_last) = (pc_of(start), start + length == end);
            let block = block_of(start as u32, pc, location(pc), &program.words[start..start + length]);
            (0..).zip(seen).for_each(|(index, seen)| seen.note(index, &mut journal));
            journal.note_walk(block.pc, FourLevels.walk(block.pc));
            let (taken, effect, next_pc) =
                (taken && is_last, effect.filter(|_| is_last), VirtualAddress(pc_of(places[core])));
            let retired = &Retired { taken, effect, next_pc, ..pass_through(&block, &journal) };
            if is_timed { cluster.price(core, retired, &mut records) } else { cluster.skip(core, retired) }
        }

        let at = Diversion { pc: VirtualAddress(pc_of(end)), stack_pointer: 0 };
        match random.below(2000) {
            0..10 => cluster.take_exception(core, ExceptionKind::Irq, at, &mut records),
            10..20 => {
                cluster.idle(core, cluster.cycle(core) + Cycles(77), Cause::Sleep);
                records.push(Record::Idle { cause: Cause::Sleep, cycles: Cycles(77) });
            }
            20..30 => cluster.inject_error(core, Event::TLB_ERR),
            30 => cluster.power_down(core),
            31..36 => cluster.spend_in_kernel(core, Cycles(500), at, &mut records),
            36 if way == Way::Memoised => cluster.forget_blocks(),
            _ => {}
        }
        if way == Way::Restored && step % 1000 == 0 {
            cluster = Cluster::restore(&cluster.save().unwrap(), CORES).unwrap();
            records.push(Record::ForgetPatterns);
        }
    }
    ((0..CORES).map(|core| cluster.totals(core)).collect(), records.buffer)
}

/// Records without their division into passes.
#[derive(Default, PartialEq)]
struct Flat {
    /// By core and by place in its sequence of instructions.
    charges: BTreeMap<(u8, usize, Cost), u64>,
    transactions: Vec<(usize, u64, u64, u32)>,
}

fn flatten(records: &[Record]) -> Flat {
    let (mut flat, mut patterns, mut core, mut retired) = (Flat::default(), Vec::<&Pattern>::new(), 0, [0; CORES]);
    for record in records {
        let first = retired[usize::from(core)];
        let mut add = |index: u8, cost, amount| {
            *flat.charges.entry((core, first + usize::from(index), cost)).or_default() += amount
        };
        match record {
            Record::Context { who, .. } => core = who.core,
            Record::ForgetPatterns => patterns.clear(),
            Record::Pattern(id, pattern) => {
                assert_eq!(*id as usize, patterns.len());
                patterns.push(pattern);
            }
            Record::Charge(charge) => add(charge.index, charge.cost, charge.amount.into()),
            Record::Idle { cause, cycles } => add(0, Cost::Cycles(*cause), cycles.0),
            Record::Pass { pattern, .. } => {
                let pattern = patterns[*pattern as usize];
                pattern.charges.iter().for_each(|charge| add(charge.index, charge.cost, charge.amount.into()));
                retired[usize::from(core)] += pattern.words.len();
            }
            Record::Bus { index, cycles, start_cycle, address, .. } => {
                flat.transactions.push((first + usize::from(*index), *address, start_cycle.0, *cycles));
            }
            Record::DataAddress { .. } | Record::Pause | Record::PauseCore(_) => {}
        }
    }
    flat
}

#[test]
fn neither_the_memo_nor_block_cuts_nor_a_restore_change_a_charge() {
    let program = Program::random(&mut Random::new(1));
    let (totals, records) = simulate(&program, 2, Way::Plain);
    let flat = flatten(&records);
    for way in [Way::Memoised, Way::OneAtATime, Way::Restored] {
        let (other_totals, other_records) = simulate(&program, 2, way);
        assert_eq!(other_totals, totals);
        assert!(flatten(&other_records) == flat);
    }
    assert_eq!(simulate(&program, 2, Way::Unrecorded), (totals.clone(), Vec::new()));

    for &cause in Cause::ALL.iter().filter(|&&cause| cause != Cause::Off && cause != Cause::Unrecorded) {
        let charged = flat.charges.iter().filter(|(key, _)| key.0 == 0 && key.2 == Cost::Cycles(cause));
        assert_eq!(charged.map(|(_, cycles)| cycles).sum::<u64>(), totals[0][cause]);
        assert!(totals[0][cause] > 0, "the test never causes {cause:?}");
    }
    for &event in Event::ALL.iter().filter(|event| event.fidelity() == crate::Fidelity::Modelled) {
        assert!(totals.iter().any(|totals| totals[event] > 0), "the test never raises {event:?}");
    }
}

#[test]
fn nor_do_they_change_what_untimed_passes_leave_in_the_caches() {
    let program = Program::random(&mut Random::new(3));
    let totals = |way| simulate_with_gaps(&program, 4, way, true).0;
    let plain = totals(Way::Plain);
    [Way::Memoised, Way::OneAtATime, Way::Restored].into_iter().for_each(|way| assert_eq!(totals(way), plain));
}

#[test]
fn cycles_add_up_and_bus_cycles_stop_in_sleep() {
    let (mut cluster, records) = (Cluster::new(&Config::default(), 1, 1_000_000_000), &mut Records::default());
    cluster.skip_instructions(0, 5);
    cluster.idle(0, Cycle(100), Cause::Sleep);
    cluster.take_exception(0, ExceptionKind::Fiq, Diversion { pc: VirtualAddress(0), stack_pointer: 0 }, records);
    let totals = cluster.totals(0);
    assert_eq!(cluster.cycle(0), Cycle(108));
    let events = [Event::CPU_CYCLES, Event::BUS_CYCLES, Event::OTHER_IQ_DEP_STALL, Event::EXC_FIQ];
    assert_eq!(events.map(|event| totals[event]), [13, 3 + 4, 8, 1]);

    let mut resumed = Cluster::new(&Config::default(), 1, 1_000_000_000);
    resumed.resume(0, &totals);
    assert_eq!((resumed.cycle(0), resumed.totals(0)), (Cycle(108), totals));
}
