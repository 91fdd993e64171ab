//! The catalog: every event that pmusim counts, declared once.

use serde::{Deserialize, Serialize};

/// How far a count can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fidelity {
    /// Fixed by the architecture's definition and the instructions that ran.
    Exact,
    /// Comes from the timing model.
    Modelled,
    /// Zero unless something special happens.
    Special,
}

impl Fidelity {
    pub const fn name(self) -> &'static str {
        match self {
            Fidelity::Exact => "exact",
            Fidelity::Modelled => "modelled",
            Fidelity::Special => "special",
        }
    }
}

macro_rules! events {
    ($($name:ident, $code:expr, $fidelity:ident, [$($alias:literal),*], $description:literal;)*) => {
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Event {
            $(#[doc = $description] $name,)*
        }

        impl Event {
            pub const ALL: &[Event] = &[$(Event::$name),*];
            pub const COUNT: usize = Self::ALL.len();

            pub const fn name(self) -> &'static str {
                match self { $(Event::$name => stringify!($name),)* }
            }

            /// The number that selects it in PMEVTYPER; `None` for the model's own extra events.
            pub const fn code(self) -> Option<u16> {
                match self { $(Event::$name => $code,)* }
            }

            pub const fn fidelity(self) -> Fidelity {
                match self { $(Event::$name => Fidelity::$fidelity,)* }
            }

            pub const fn aliases(self) -> &'static [&'static str] {
                match self { $(Event::$name => &[$($alias),*],)* }
            }

            pub const fn description(self) -> &'static str {
                match self { $(Event::$name => $description,)* }
            }
        }
    };
}

events! {
    SW_INCR, Some(0x00), Special, [],
        "One for each write to PMSWINC_EL0 that has this counter's own bit set";
    L1I_CACHE_REFILL, Some(0x01), Modelled, ["L1-icache-load-misses"],
        "One for each instruction fetch counted by L1I_CACHE that has to bring a line in from beyond level 1, even when the line only reaches a fill buffer and is then thrown away";
    L1I_TLB_REFILL, Some(0x02), Modelled, ["iTLB-load-misses"],
        "One for each instruction fetch that misses the first-level (micro) instruction TLB and goes further, whether the main TLB answers or a table walk is needed";
    L1D_CACHE_REFILL, Some(0x03), Modelled, ["cache-misses", "L1-dcache-load-misses"],
        "One for each access counted by L1D_CACHE, load or store, that starts a new linefill from L2, another core's L1 or memory";
    L1D_CACHE, Some(0x04), Modelled, ["cache-references", "L1-dcache-loads"],
        "One for each read or write that looks in the L1 data cache or its fill, store and eviction buffers, hit or miss";
    L1D_TLB_REFILL, Some(0x05), Modelled, ["dTLB-load-misses"],
        "One for each load or store that misses the first-level (micro) data TLB and goes further, whether the main TLB answers or a table walk is needed";
    LD_RETIRED, Some(0x06), Exact, [],
        "One for each architecturally executed instruction that reads memory, however many registers or bytes it loads: LDP and LD4 count once";
    ST_RETIRED, Some(0x07), Exact, [],
        "One for each architecturally executed instruction that writes memory: STP and ST4 count once, and DC ZVA is a store";
    INST_RETIRED, Some(0x08), Exact, ["instructions"],
        "One for each architecturally executed instruction, including NOPs and conditional branches that fall through; two in a dual-issue cycle";
    EXC_TAKEN, Some(0x09), Exact, [],
        "One for each exception entry of any kind: synchronous (SVC, aborts, traps, undefined instructions), IRQ, FIQ or SError";
    EXC_RETURN, Some(0x0A), Exact, [],
        "One for each executed exception return (ERET)";
    CID_WRITE_RETIRED, Some(0x0B), Exact, [],
        "One for each executed write to CONTEXTIDR_EL1 (CONTEXTIDR in AArch32)";
    PC_WRITE_RETIRED, Some(0x0C), Exact, ["branches", "branch-instructions"],
        "One for each executed instruction that redirects the PC: every taken branch, direct or indirect, and ERET";
    BR_IMMED_RETIRED, Some(0x0D), Exact, [],
        "One for each executed B, BL, B.cond, CBZ, CBNZ, TBZ or TBNZ, taken or not";
    BR_RETURN_RETIRED, Some(0x0E), Exact, [],
        "One for each executed RET";
    UNALIGNED_LDST_RETIRED, Some(0x0F), Exact, [],
        "One for each executed load or store that would have taken an alignment fault had alignment checking been on";
    BR_MIS_PRED, Some(0x10), Modelled, ["branch-misses", "branch-load-misses"],
        "One for each time fetch has to be steered again because a branch of a kind the predictor handles was predicted wrongly or not predicted";
    CPU_CYCLES, Some(0x11), Modelled, ["cycles", "cpu-cycles"],
        "One for each core clock cycle, stalled or not, subject to the counter's filter";
    BR_PRED, Some(0x12), Modelled, ["branch-loads"],
        "One for each branch of a kind the predictor can handle, taken or not, predicted rightly or wrongly";
    MEM_ACCESS, Some(0x13), Modelled, [],
        "One for each data read or write the core makes, whether or not any cache is involved, so Device and non-cacheable accesses count";
    L1I_CACHE, Some(0x14), Modelled, ["L1-icache-loads"],
        "One for each fetch that looks in the L1 instruction cache or its fill buffers, hit or miss";
    L1D_CACHE_WB, Some(0x15), Modelled, [],
        "One for each line whose data is written out of the L1 data cache, to L2 or beyond";
    L2D_CACHE, Some(0x16), Modelled, [],
        "One for each read or write by this core that looks in the shared L2, hit or miss";
    L2D_CACHE_REFILL, Some(0x17), Modelled, [],
        "One for each access counted by L2D_CACHE whose data has to come from beyond this core's L1 and L2, even if the line is never allocated in L2";
    L2D_CACHE_WB, Some(0x18), Modelled, [],
        "One for each line written from L2 to outside the cluster's caches because of something this core did";
    BUS_ACCESS, Some(0x19), Modelled, [],
        "Reads and writes that cross from the core and its closely coupled caches to the bus; the sum of 0x60 and 0x61";
    MEMORY_ERROR, Some(0x1A), Special, [],
        "One for each parity or ECC error reported by a RAM local to the core (caches, TLBs)";
    BUS_CYCLES, Some(0x1D), Modelled, ["bus-cycles"],
        "One for each clock cycle of the interface that BUS_ACCESS watches, busy or idle";
    CHAIN, Some(0x1E), Special, [],
        "On odd counter n, one for each overflow of counter n-1; on an even counter, nothing";
    BUS_ACCESS_RD, Some(0x60), Modelled, ["BUS_ACCESS_LD", "node-loads"],
        "The reads among BUS_ACCESS";
    BUS_ACCESS_WR, Some(0x61), Modelled, ["BUS_ACCESS_ST", "node-stores"],
        "The writes among BUS_ACCESS";
    BR_INDIRECT_SPEC, Some(0x7A), Modelled, [],
        "One for each PC change that is neither an immediate branch nor an exception-generating instruction, which by that definition takes in BR, BLR, RET and ERET";
    EXC_IRQ, Some(0x86), Exact, [],
        "The part of EXC_TAKEN that is an IRQ or virtual IRQ taken locally (not routed up to EL2 or EL3)";
    EXC_FIQ, Some(0x87), Exact, [],
        "The part of EXC_TAKEN that is an FIQ or virtual FIQ taken locally";
    EXT_MEM_REQ, Some(0xC0), Modelled, [],
        "One for each memory request of this core that goes to external memory";
    EXT_MEM_REQ_NC, Some(0xC1), Modelled, [],
        "One for each external memory request that is non-cacheable";
    PREFETCH_LINEFILL, Some(0xC2), Modelled, ["L1-dcache-prefetch-misses", "PREF_LINEFILL", "L1D_CACHE_REFILL_PREFETCH"],
        "One for each data linefill started by prefetching rather than by a load or store";
    PREFETCH_LINEFILL_DROP, Some(0xC3), Modelled, [],
        "One for each time instruction-cache fetch throttling occurs";
    READ_ALLOC_ENTER, Some(0xC4), Modelled, ["L1D_WS_MODE_ENTRY"],
        "One for each switch into read-allocate (write-streaming) mode, in which a run of whole-line stores stops allocating in L1";
    READ_ALLOC, Some(0xC5), Modelled, ["L1D_WS_MODE"],
        "Counts while the core is in read-allocate (write-streaming) mode";
    PRE_DECODE_ERR, Some(0xC6), Special, ["PREDECODE_ERROR"],
        "One for each pre-decode error";
    STALL_SB_FULL, Some(0xC7), Modelled, [],
        "A store holds up the pipeline because the store buffer has no free slot";
    EXT_SNOOP, Some(0xC8), Modelled, [],
        "One for each time the snoop control unit supplies this core with data taken from another core in the cluster";
    BR_COND, Some(0xC9), Exact, ["BR_COND_PRED"],
        "One for each executed conditional branch";
    BR_INDIRECT_MISPRED, Some(0xCA), Modelled, ["BR_INDIRECT_MIS_PRED"],
        "One for each indirect branch that was mispredicted, for any reason";
    BR_INDIRECT_MISPRED_ADDR, Some(0xCB), Modelled, ["BR_INDIRECT_ADDR_MIS_PRED"],
        "The part of 0xCA in which the predicted target address turned out to be wrong";
    BR_COND_MISPRED, Some(0xCC), Modelled, ["BR_COND_MIS_PRED"],
        "One for each conditional branch whose direction was predicted wrongly";
    L1I_CACHE_ERR, Some(0xD0), Special, [],
        "One for each error found in the L1 instruction cache's data or tag RAM";
    L1D_CACHE_ERR, Some(0xD1), Special, [],
        "One for each error, corrected or not, found in the L1 data cache's data, tag or dirty RAM";
    TLB_ERR, Some(0xD2), Special, [],
        "One for each error found in TLB RAM";
    OTHER_IQ_DEP_STALL, Some(0xE0), Modelled, [],
        "Cycles with an empty instruction queue for which a recent instruction micro-TLB miss, instruction cache miss or pre-decode error is not to blame";
    IC_DEP_STALL, Some(0xE1), Modelled, ["STALL_FRONTEND_CACHE"],
        "Cycles with an empty instruction queue while an instruction cache miss is outstanding";
    IUTLB_DEP_STALL, Some(0xE2), Modelled, ["STALL_FRONTEND_TLB"],
        "Cycles with an empty instruction queue while an instruction micro-TLB miss is outstanding";
    DECODE_DEP_STALL, Some(0xE3), Special, ["STALL_FRONTEND_PDERR"],
        "Cycles with an empty instruction queue while a pre-decode error is being dealt with";
    OTHER_INTERLOCK_STALL, Some(0xE4), Modelled, [],
        "Cycles in which issue is held by an interlock other than the two kinds in 0xE5 and 0xE6";
    AGU_DEP_STALL, Some(0xE5), Modelled, ["STALL_BACKEND_ILOCK_AGU"],
        "Cycles in which a load or store cannot issue because a register needed for its address is not ready";
    SIMD_DEP_STALL, Some(0xE6), Modelled, ["STALL_BACKEND_ILOCK_FPU"],
        "Cycles in which issue is held by an interlock due to a floating-point or Advanced SIMD instruction";
    LD_DEP_STALL, Some(0xE7), Modelled, ["STALL_BACKEND_LD"],
        "Cycles in which the Wr stage is stalled by a load that missed";
    ST_DEP_STALL, Some(0xE8), Modelled, ["STALL_BACKEND_ST"],
        "Cycles in which the Wr stage is stalled by a store";
    DUAL_ISSUE, None, Modelled, [],
        "Instructions that issued in the same cycle as the one before";
    L1D_TLB_WALK, None, Modelled, [],
        "Data accesses that missed the main TLB and walked the tables";
    L1I_TLB_WALK, None, Modelled, [],
        "Instruction fetches that missed the main TLB and walked the tables";
}
