/* The PMU's fields, and a known amount of work to measure. */
#pragma once

#include "system.h"

#define PMCR_E (1 << 0)
#define PMCR_P (1 << 1)
#define PMCR_C (1 << 2)
#define PMCR_D (1 << 3)
#define PMCR_DP (1 << 5)
#define PMCR_LC (1 << 6)

#define CYCLE_COUNTER (1U << 31)
#define PMUSERENR_EN 1

#define FILTER_P (1U << 31)
#define FILTER_NSH (1 << 27)

#define MDCR_TPMCR (1 << 5)
#define MDCR_TPM (1 << 6)
#define MDCR_HPME (1 << 7)
#define MDCR_SPME (1 << 17)

#define SW_INCR 0x00
#define INST_RETIRED 0x08
#define CPU_CYCLES 0x11
#define CHAIN 0x1e

/* Exactly 2000 instructions, after one to set up. */
static inline void work(void) {
    __asm__ volatile("mov x9, #1000; 1: subs x9, x9, #1; b.ne 1b" : : : "x9", "cc", "memory");
}
