/* Prints what a GICv3 answers to a fixed, random series of accesses at each level, for comparison with QEMU. It keeps
 * to what the architecture defines, and takes no interrupt. It needs two cores, and runs on the first. */
#include "system.h"

#define WORD(address) (*(volatile uint32_t *)(address))
#define BYTE(address) (*(volatile uint8_t *)(address))
#define GICD 0x08000000UL
#define GICR 0x080a0000UL
#define REDISTRIBUTOR 0x20000
#define PRIVATE (GICR + 0x10000)
#define STEPS 1500

enum {
    GROUP = 0x80,
    ENABLE = 0x100,
    PENDING = 0x200,
    ACTIVE = 0x300,
    CLEAR = 0x80,
    PRIORITY = 0x400,
    MODIFIER = 0xd00
};

/* The entry point. With no firmware below EL3, QEMU starts both cores here. */
__asm__(".global first_core_only; first_core_only: mrs x0, mpidr_el1; tbz x0, #0, _start; 1: wfi; b 1b");

static const unsigned intids[8] = {1, 6, 15, 20, 21, 40, 41, 100};
static uint64_t seed = 88172645463325252;
static unsigned top_el, depth;
static struct {
    unsigned intid;
    bool group1;
} acknowledged[32];

static unsigned pick(unsigned count) {
    return (next_random(&seed) >> 20) % count;
}

static uintptr_t frame(unsigned intid) {
    return intid < 32 ? PRIVATE : GICD;
}

#define BITS(array, intid) WORD(frame(intid) + (array) + (intid) / 32 * 4)

static void acknowledge(bool group1) {
    unsigned intid = group1 ? READ(icc_iar1_el1) : READ(icc_iar0_el1);
    report(group1 ? "iar1" : "iar0", intid);
    if (intid < 1020) {
        acknowledged[depth].intid = intid;
        acknowledged[depth++].group1 = group1;
    }
}

static void end(void) {
    unsigned intid = acknowledged[--depth].intid;
    if (acknowledged[depth].group1) {
        WRITE(icc_eoir1_el1, intid);
    } else {
        WRITE(icc_eoir0_el1, intid);
    }
    report("active after its end", BITS(ACTIVE, intid));
    if (current_el() == 3 ? READ(icc_ctlr_el3) & 4 : READ(icc_ctlr_el1) & 2) {
        WRITE(icc_dir_el1, intid);
    }
}

static void send(unsigned intid) {
    /* To this core, the other, both, all others, or another cluster. */
    const uint64_t targets[] = {1, 1, 2, 3, 1UL << 40, 1 << 16 | 1};
    uint64_t value = targets[pick(6)] | intid << 24;
    unsigned way = pick(4);
    if (way == 0) {
        WRITE(icc_sgi0r_el1, value);
    } else if (way == 1) {
        WRITE(icc_asgi1r_el1, value);
    } else {
        WRITE(icc_sgi1r_el1, value);
    }
    report("sent here", WORD(PRIVATE + PENDING));
    report("sent there", WORD(PRIVATE + REDISTRIBUTOR + PENDING));
    WORD(PRIVATE + REDISTRIBUTOR + PENDING + CLEAR) = ~0U;
}

/* Only while nothing is active. No two interrupts get the same priority. */
static void configure(unsigned index) {
    unsigned intid = intids[index], bit = 1U << intid % 32;
    switch (pick(6)) {
    case 0:
        BITS(GROUP, intid) ^= bit;
        BITS(MODIFIER, intid) &= ~BITS(GROUP, intid);
        WORD(PRIVATE + REDISTRIBUTOR + GROUP) = WORD(PRIVATE + GROUP);
        break;
    case 1:
        if (top_el == 3) {
            BITS(MODIFIER, intid) = (BITS(MODIFIER, intid) ^ bit) & ~BITS(GROUP, intid);
        }
        break;
    case 2:
        WRITE(icc_bpr0_el1, pick(6));
        WRITE(icc_bpr1_el1, pick(6));
        break;
    case 3:
        if (current_el() == 3) {
            WRITE(icc_ctlr_el3, pick(8) << 2);
        } else {
            WRITE(icc_ctlr_el1, pick(2) << 1 | (top_el < 3 && pick(2)));
        }
        break;
    default:
        BYTE(frame(intid) + PRIORITY + intid) = pick(15) << 4 | index << 1;
    }
    report("priority", BYTE(frame(intid) + PRIORITY + intid));
    report("groups", (uint64_t)BITS(MODIFIER, intid) << 32 | BITS(GROUP, intid));
    report("binary points", READ(icc_bpr0_el1) * 10 + READ(icc_bpr1_el1));
    report("control", READ(icc_ctlr_el1) & 0x703);
}

static void step(void) {
    unsigned index = pick(8), intid = intids[index], bit = 1U << intid % 32, action = pick(16);
    if (action < 3) {
        BITS(PENDING + (pick(3) ? 0 : CLEAR), intid) = bit;
    } else if (action == 3) {
        BITS(ENABLE + (pick(4) ? 0 : CLEAR), intid) = bit;
        report("enabled", BITS(ENABLE, intid));
    } else if (action == 4) {
        WRITE(icc_pmr_el1, pick(2) ? 0xff : pick(256));
        report("mask", READ(icc_pmr_el1));
    } else if (action == 5) {
        send(intids[pick(3)]);
    } else if (action == 6) {
        WORD(GICD) = 0x30 | (pick(3) ? 7 : pick(8));
        report("distributor", WORD(GICD) & 0x7f);
        WRITE(icc_igrpen0_el1, pick(8) > 0);
        WRITE(icc_igrpen1_el1, pick(8) > 0);
    } else if (action == 7 && intid >= 32) {
        *(volatile uint64_t *)(GICD + 0x6000 + 8 * intid) = pick(4) == 0;
        report("route", *(volatile uint64_t *)(GICD + 0x6000 + 8 * intid));
    } else if (action < 11) {
        acknowledge(pick(2));
    } else if (depth == 0) {
        configure(index);
    } else if (action < 13) {
        end();
    }
    report("highest", READ(icc_hppir0_el1) * 10000 + READ(icc_hppir1_el1));
    report("lines and running priority", READ(isr_el1) * 1000 + READ(icc_rpr_el1));
}

static void exercise(void) {
    report("level", current_el());
    WRITE(icc_igrpen0_el1, 1);
    WRITE(icc_igrpen1_el1, 1);
    for (int count = 0; count < STEPS; count++) {
        step();
    }
    while (depth > 0) {
        end();
    }
}

#define TRY(name, access)                                                                                              \
    do {                                                                                                               \
        last_trap.el = last_trap.syndrome = 0;                                                                         \
        access;                                                                                                        \
        report(name, last_trap.el * 100 + (last_trap.syndrome >> 26));                                                 \
    } while (0)

static void try_registers(void) {
    TRY("group 0", READ(icc_bpr0_el1));
    TRY("group 1", WRITE(icc_bpr1_el1, 5));
    TRY("common", WRITE(icc_pmr_el1, 0x48));
    TRY("send", WRITE(icc_sgi1r_el1, 0));
    TRY("enable", READ(icc_sre_el1));
    TRY("read only", WRITE(s3_0_c12_c12_0, 0));
    TRY("write only", READ(s3_0_c12_c12_1));
    TRY("too few priorities", READ(icc_ap1r1_el1));
    TRY("hypervisor's", READ(ich_vtr_el2));
}

static void try_as_hypervisor(void) {
    report("virtual type", READ(ich_vtr_el2) & 0xfc00001f);
    for (uint64_t choice = 0; choice < 32; choice++) {
        WRITE(hcr_el2, 1UL << 31 | (choice & 3) << 3);
        WRITE(ich_hcr_el2, choice >> 2 << 10);
        WRITE(ich_vmcr_el2, 0);
        WRITE(icc_pmr_el1, 0);
        run_at(EL1, try_registers);
        report("physical mask", READ(icc_pmr_el1));
        report("virtual machine", READ(ich_vmcr_el2));
    }
    WRITE(hcr_el2, 1UL << 31);
    WRITE(ich_hcr_el2, 0xfe);
    WRITE(ich_lr0_el2, 1UL << 62 | 0x80UL << 48 | 33);
    WRITE(ich_lr2_el2, 1UL << 41 | 34);
    report("lists", READ(ich_elrsr_el2) * 100 + READ(ich_eisr_el2));
    report("maintenance", READ(ich_misr_el2));
    WRITE(ich_hcr_el2, 0);
}

int main(void) {
    top_el = current_el();
    catch_exceptions();
    report("interface", READ(id_aa64pfr0_el1) >> 24 & 0xf);
    report("version", WORD(GICD + 0xffe8) >> 4 & 0xf);
    for (uintptr_t base = GICR; base < GICR + 2 * REDISTRIBUTOR; base += REDISTRIBUTOR) {
        report("redistributor", *(volatile uint64_t *)(base + 8) & 0xffffffff00ffff10);
        report("asleep", WORD(base + 0x14));
        WORD(base + 0x14) = 0;
        report("awake", WORD(base + 0x14));
    }
    run_at(EL0, try_registers);
    if (top_el == 2) {
        try_as_hypervisor();
    }
    for (unsigned index = 0; index < 8; index++) {
        BYTE(frame(intids[index]) + PRIORITY + intids[index]) = index << 1;
    }
    exercise();
    for (int round = 0; top_el == 3 && round < 3; round++) {
        run_at(SECURE_EL1, exercise);
        run_at(round % 2 ? EL1 : EL2, exercise);
        exercise();
    }
    return 0;
}
