/* One identity map for every exception level: devices in the first GiB, then 128 MiB of RAM in 2 MiB blocks. */
#include "runtime.h"

#define RAM 0x40000000UL
#define CODE 0x40200000UL
#define BLOCK_BYTES (2 * MIB)
#define BLOCKS 64

/* MAIR's three attributes, and the descriptor bits that pick them. */
#define MAIR 0x44ff00
#define DEVICE (0 << 2)
#define WRITE_BACK (1 << 2)
#define NON_CACHEABLE (2 << 2)

#define TABLE 3
#define BLOCK (1 | 1 << 6 /* EL0 too */ | 3 << 8 /* inner shareable */ | 1 << 10 /* accessed */)
#define READ_ONLY (1 << 7)
#define NEVER_EXECUTE (1UL << 54)

/* 32-bit addresses, 4 KiB granule, cacheable walks. Bit 23 turns TTBR1 off at EL1 and is RES1 above. */
#define TCR 0x80803520
#define SCTLR_ON (1 /* MMU */ | 1 << 2 /* data caches */ | 1 << 12 /* instruction cache */)

static UNINITIALISED uint64_t level1[512];
static UNINITIALISED uint64_t level2[512];

void build_tables(void) {
    level1[0] = BLOCK | DEVICE | NEVER_EXECUTE;
    level1[1] = (uint64_t)level2 | TABLE;
    level1[2] = level1[3] = 0;
    for (uint64_t block = 0; block < 512; block++) {
        uint64_t address = RAM + block * BLOCK_BYTES;
        uint64_t type = address < (uint64_t)UNCACHED ? WRITE_BACK : NON_CACHEABLE;
        uint64_t permissions = address == CODE ? READ_ONLY : NEVER_EXECUTE;
        level2[block] = block < BLOCKS ? address | BLOCK | type | permissions : 0;
    }
}

#define ENABLE(el)                                                                                                     \
    do {                                                                                                               \
        WRITE(mair_##el, MAIR);                                                                                        \
        WRITE(tcr_##el, TCR);                                                                                          \
        WRITE(ttbr0_##el, level1);                                                                                     \
        WRITE(sctlr_##el, READ(sctlr_##el) | SCTLR_ON);                                                                \
    } while (0)

void enable_mmu(void) {
    __asm__ volatile("dsb sy" : : : "memory");
    if (current_el() >= 3) {
        ENABLE(el3);
    }
    if (current_el() >= 2) {
        ENABLE(el2);
    }
    ENABLE(el1);
}
