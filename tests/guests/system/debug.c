// One instruction at a random exception level, under a random breakpoint, watchpoint and single step, with the MMU off.
#include "harness.h"

extern const uint32_t stub[];

#define SCRATCH 0x41000000ul
#define NOTHING 0x0b000000ul

#define MDSCR_SS BIT(0)
#define MDSCR_KDE BIT(13)
#define MDSCR_MDE BIT(15)
#define MDCR_TDE BIT(8)
#define MDCR_SDD BIT(16)
#define PSTATE_SS BIT(21)
#define CONTEXT 0x51

// Enabled, for some levels and security states, and perhaps linked to breakpoint 5.
static uint64_t random_comparator(void) {
    // HMC, SSC and PMC or PAC, in combinations that are not reserved.
    static const uint64_t states[] = {0x0002, 0x0004, 0x0006, 0x0006, 0x2002, 0x2006, 0x2006, 0x4006, 0x8006, 0x6006};
    return (one_in(6) ? 0 : 1) | PICK(states) | (one_in(5) ? BIT(20) | 5 << 16 : 0);
}

static void set_watchpoint(void) {
    uint64_t first = below(8), bytes = (BIT(1 + below(8 - first)) - 1) << first;
    uint64_t extent = one_in(4) ? 0xff << 5 | 4 << 24 : bytes << 5;
    CONTROL(dbgwvr0_el1, SCRATCH + (extent >> 24 ? 16 : 8) * below(2));
    CONTROL(dbgwcr0_el1, random_comparator() | (1 + below(3)) << 3 | extent);
}

void debug_case(void) {
    // nop, svc #0, and ldrb, ldr w, ldr x, ldxr, strb and str x of register 0 at [x1].
    static const uint32_t words[] = {0xd503201f, 0xd4000001, 0x39400020, 0xb9400020,
                                     0xf9400020, 0xc85f7c20, 0x39000020, 0xf9000020};
    struct step step = {.word = PICK(words), .el = below(3), .sctlr_el3 = SCTLR_EL2_RES1};
    uint64_t size = BIT(step.word >> 30);
    // QEMU describes the instruction in the syndrome of any abort at EL2, and not only of one at stage 2.
    step.x1 = (one_in(10) && step.el < 2 ? NOTHING : SCRATCH) + size * below(24 / size);
    step.pstate = some_of(BIT(9), 4) | (one_in(4) ? 0 : PSTATE_SS) | 0x1c0 | (step.el > 0);

    CONTROL(scr_el3, SCR_BASE | (step.el == 2 || !one_in(4) ? SCR_NS : 0));
    WRITE(hcr_el2, HCR_RW);
    WRITE(sctlr_el1, SCTLR_EL1_RES1);
    WRITE(sctlr_el2, SCTLR_EL2_RES1);
    CONTROL(mdcr_el2, 6 | some_of(MDCR_TDE, 3));
    CONTROL(mdcr_el3, some_of(MDCR_SDD, 3));
    // QEMU 7.2 ignores the OS lock.
    WRITE(oslar_el1, 0);
    CONTROL(mdscr_el1, some_of(MDSCR_SS, 4) | ((MDSCR_KDE | MDSCR_MDE) ^ some_of(MDSCR_KDE | MDSCR_MDE, 6)));
    CONTROL(contextidr_el1, CONTEXT + one_in(3));
    WRITE(dbgbvr5_el1, CONTEXT);
    WRITE(dbgbcr5_el1, 3 << 20 | 0x1e7);
    CONTROL(dbgbvr0_el1, (uint64_t)&stub[below(4)]);
    CONTROL(dbgbcr0_el1, random_comparator() | 0xf << 5);
    set_watchpoint();

    show("x1", step.x1);
    struct outcome outcome = show_and_run(step);
    show_exception(&outcome);
}
