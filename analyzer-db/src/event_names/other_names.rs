//! Names that perf and other cores have for events, and what to count on a Cortex-A53 instead.

use pmusim_model::Event::{self, *};

const FRONT_END: &[Event] = &[OTHER_IQ_DEP_STALL, IC_DEP_STALL, IUTLB_DEP_STALL];
const BACK_END: &[Event] = &[OTHER_INTERLOCK_STALL, AGU_DEP_STALL, SIMD_DEP_STALL, LD_DEP_STALL, ST_DEP_STALL];

enum Instead {
    Count(&'static [Event]),
    /// No event comes near.
    Look(&'static str),
    /// The core lacks what it counts.
    Nothing,
}
use Instead::{Count, Look, Nothing};

/// Families of names, in lower case with `_` for `-`. A `*` stands for any text, and the first row that fits holds.
#[rustfmt::skip]
const FAMILIES: &[(&[&str], Instead)] = &[
    // perf's software events.
    (&["cpu_clock", "task_clock", "duration_time", "user_time", "system_time", "ref_cycles", "cnt_cycles"], Count(&[CPU_CYCLES])),
    (&["faults", "*_faults", "exc_*", "trap_*"], Count(&[EXC_TAKEN])),
    (&["cs", "context_switches", "cgroup_switches", "migrations", "cpu_migrations", "sched:*"], Look("`pmusim report --waits`")),
    (&["syscalls:*", "raw_syscalls:*"], Look("the `system_calls` view")),
    // Stalls.
    (&["ld_comp_wait*", "l1_miss_wait", "mem_stall*", "*_bound"], Count(&[LD_DEP_STALL])),
    (&["stall_backend_mem*", "stall_backend_l*", "stall_backend_tlb"], Count(&[LD_DEP_STALL, ST_DEP_STALL])),
    (&["stall_frontend_mem*", "stall_frontend_l*"], Count(&[IC_DEP_STALL, IUTLB_DEP_STALL])),
    (&["stall*frontend*", "idle_cycles_frontend", "ifu_*"], Count(FRONT_END)),
    (&["stall*backend*", "idle_cycles_backend"], Count(BACK_END)),
    (&["stall*", "*_stall", "*_iq_full", "*_pipe*", "topdown*"], Look("the `cycle_stack` view, which gives every cycle a cause")),
    // TLBs.
    (&["dtlb_walk*", "dtlb_hwupd*", "mmu_ptw*", "*walk_tlb", "*_s2_tlb", "*stage2_tlb*", "l2d_tlb_refill*", "l2tlb_refill*", "l2_tlb_refill*"], Count(&[L1D_TLB_WALK])),
    (&["itlb_walk*", "itlb_hwupd*", "l2i_tlb_refill*"], Count(&[L1I_TLB_WALK])),
    (&["dtlb_*miss*", "l1d_tlb_refill*"], Count(&[L1D_TLB_REFILL])),
    (&["itlb_*miss*", "l1i_tlb_refill*"], Count(&[L1I_TLB_REFILL])),
    (&["l2d_tlb*", "l2tlb*", "l2_tlb*"], Count(&[L1D_MICRO_TLB_MISS])),
    (&["l2i_tlb*"], Count(&[L1I_MICRO_TLB_MISS])),
    (&["dtlb_*", "l1d_tlb*"], Count(&[MEM_ACCESS])),
    (&["itlb_*", "l1i_tlb*"], Count(&[L1I_CACHE])),
    // Caches. L2 is the last level.
    (&["l1_dcache_prefetch*", "l1d_*prf*", "prf_spec", "*_pref_line_fill"], Count(&[PREFETCH_LINEFILL])),
    (&["l1_dcache_*miss*", "l1d_*refill*", "l1d_*miss*", "l1d_*allocate*"], Count(&[L1D_CACHE_REFILL])),
    (&["l1d_cache_wb*", "l1d_cache_inval"], Count(&[L1D_CACHE_WB])),
    (&["l1_dcache_stores", "l1d_cache_wr"], Count(&[ST_RETIRED, L1D_CACHE])),
    (&["l1_dcache*", "l1d_cache_*"], Count(&[L1D_CACHE])),
    (&["l1_icache_*miss*", "l1i_*refill*", "l1i_*miss*"], Count(&[L1I_CACHE_REFILL])),
    (&["l1_icache*", "l1i_cache_*"], Count(&[L1I_CACHE])),
    (&["l2*_wb*", "l3*_wb*", "l2d_cache_inval", "l3d_cache_inval"], Count(&[L2D_CACHE_WB])),
    (&["ll*miss*", "l2*miss*", "l3*miss*", "ll*refill*", "l2*refill*", "l3*refill*", "l2*allocate*", "l2d_swap*", "l3*allocate*"], Count(&[L2D_CACHE_REFILL])),
    (&["llc_*", "ll_cache*", "l2*_cache*", "l3*_cache*"], Count(&[L2D_CACHE])),
    (&["*_ws_mode*"], Count(&[READ_ALLOC])),
    (&["remote_*", "dsnp_*", "isnp_*", "*snoop*"], Count(&[EXT_SNOOP])),
    (&["node_*", "bus_*"], Count(&[BUS_ACCESS_RD, BUS_ACCESS_WR])),
    // Branches.
    (&["br_ind*mis*", "br_ret*mis*", "dpu_br_ind_mis"], Count(&[BR_INDIRECT_MISPRED])),
    (&["br_immed*mis*", "dpu_br_cond_mis"], Count(&[BR_COND_MISPRED])),
    (&["br*mis*"], Count(&[BR_MIS_PRED])),
    (&["br_immed_*"], Count(&[BR_IMMED_RETIRED])),
    (&["br_return_*"], Count(&[BR_RETURN_RETIRED])),
    (&["br_ind*"], Count(&[BR_INDIRECT_SPEC])),
    (&["pc_write_*", "br_taken*"], Count(&[PC_WRITE_RETIRED])),
    (&["br_*", "bl_*", "branch_*"], Count(&[BR_PRED, PC_WRITE_RETIRED])),
    // Instructions.
    (&["unaligned_*", "*_align_lat"], Count(&[UNALIGNED_LDST_RETIRED])),
    (&["ttbr_write_*"], Count(&[CID_WRITE_RETIRED])),
    (&["inst_*", "op_*", "uop_*", "uops_*"], Count(&[INST_RETIRED])),
    (&["sve_*", "sme_*", "mem_access_checked*", "sample_*", "trcext*", "trb_*", "cti_*", "etm_*", "pmu_*ovfs"], Nothing),
    (&["ld_spec", "mem_access_rd", "mem_loads", "*_ld_reg_spec"], Count(&[LD_RETIRED])),
    (&["st_spec", "mem_access_wr", "mem_stores", "*_st_reg_spec"], Count(&[ST_RETIRED])),
    (&["ldst_*", "mem_access_*"], Count(&[MEM_ACCESS])),
    (&["*mem_err*", "*_ecc_*"], Count(&[MEMORY_ERROR])),
    (&["*_spec", "*_inst_retired"], Look("the INST_RETIRED of each instruction, which `pmusim annotate` shows")),
];

fn fits(name: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return name == pattern };
    let Some(name) = name.strip_prefix(start) else { return false };
    (0..=name.len()).any(|skipped| name.get(skipped..).is_some_and(|name| fits(name, rest)))
}

/// What to do for a name of one of these families, which is folded as they are.
pub fn advice_for_name(name: &str) -> Option<String> {
    const LONGEST: usize = 64;
    let is_named = |patterns: &[&str]| name.len() <= LONGEST && patterns.iter().any(|pattern| fits(name, pattern));
    Some(match FAMILIES.iter().find(|(patterns, _)| is_named(patterns))?.1 {
        Count(events) => format!("here, use {}", Vec::from_iter(events.iter().map(|event| event.name())).join(" or ")),
        Look(place) => format!("in its place, use {place}"),
        Nothing => "it counts a feature that this core lacks".to_owned(),
    })
}
