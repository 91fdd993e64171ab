// One access or address translation instruction through random tables, in every regime and at both stages.
#include "harness.h"

#define IMAGE 0x40200000ul
#define DATA 0x41230000ul
#define BRK 0xd4200000ul

#define SCTLR_M BIT(0)
#define SCTLR_A BIT(1)
#define SCTLR_CACHES (BIT(2) | BIT(12))
#define SCTLR_DZE BIT(14)
#define SCTLR_WXN BIT(19)

#define VALID 1ul
#define TABLE_OR_PAGE 3ul
#define ACCESSED BIT(10)
#define STAGE1_READ_ONLY (3ul << 6)
#define STAGE2_NORMAL (15ul << 2)
#define STAGE2_READ_WRITE (3ul << 6)
#define EXECUTE_NEVER BIT(54)

// Write-back, non-cacheable, write-through, mixed policies and Device memory. Device-GRE is missing here and at
// stage 2, because QEMU 7.2 turns it into nGnRE when the other stage says Normal Non-cacheable.
#define MAIR 0x000400f44fbb44fful
#define NORMAL_TYPES 5

struct space {
    bool stage2, large_granule;
    // The regime has one privilege level, and so some descriptor bits that are fixed.
    bool one_level;
    unsigned bits, first_level;
    uint64_t *root;
    // The entries of the root table that are taken.
    uint64_t used[3];
    unsigned uses;
};

static _Alignas(65536) uint64_t tables[24][8192];
static unsigned tables_used;
static uint64_t *entries[32];
static unsigned entries_used;
// Fetching from Device memory is CONSTRAINED UNPREDICTABLE, and QEMU 7.2 misses alignment faults there.
static bool normal_only;

static void set(uint64_t *entry, uint64_t descriptor) {
    *entry = descriptor;
    entries[entries_used++] = entry;
}

static void clear_tables(void) {
    while (entries_used) {
        *entries[--entries_used] = 0;
    }
    tables_used = 0;
}

static unsigned shift(const struct space *space, unsigned level) {
    return space->large_granule ? 16 + 13 * (3 - level) : 12 + 9 * (3 - level);
}

static uint64_t index_at(const struct space *space, unsigned level, uint64_t address) {
    unsigned top = level == space->first_level ? space->bits : shift(space, level - 1);
    return (address & (BIT(top) - 1)) >> shift(space, level);
}

static struct space stage1_space(unsigned fewest_bits, bool one_level) {
    struct space space = {.large_granule = one_in(2), .one_level = one_level, .root = tables[tables_used++]};
    space.bits = fewest_bits + below(49 - fewest_bits);
    while (shift(&space, space.first_level) >= space.bits) {
        space.first_level++;
    }
    return space;
}

static struct space stage2_space(void) {
    struct space space = {.stage2 = true, .large_granule = one_in(2), .root = tables[tables_used++]};
    space.bits = 33 + below(8);
    space.first_level = space.large_granule || (space.bits <= 34 && one_in(2)) ? 2 : 1;
    return space;
}

static void map_image(struct space *space) {
    uint64_t *table = space->root;
    for (unsigned level = space->first_level; level < 2; level++) {
        uint64_t *next = tables[tables_used++];
        set(&table[index_at(space, level, IMAGE)], (uint64_t)next | TABLE_OR_PAGE);
        table = next;
    }
    uint64_t attributes = space->stage2 ? STAGE2_NORMAL | STAGE2_READ_WRITE : STAGE1_READ_ONLY;
    set(&table[index_at(space, 2, IMAGE)], (IMAGE & -BIT(shift(space, 2))) | attributes | ACCESSED | VALID);
    space->used[space->uses++] = index_at(space, space->first_level, IMAGE);
}

static uint64_t leaf_attributes(const struct space *space) {
    static const uint64_t shareability[] = {0, 2 << 8, 3 << 8};
    uint64_t attributes = PICK(shareability) | (one_in(16) ? 0 : ACCESSED) | some_of(EXECUTE_NEVER | 15ul << 55, 4);
    if (space->stage2) {
        static const uint64_t types[] = {15, 15, 5, 10, 7, 14, 0, 1};
        attributes |= types[below(normal_only ? 6 : COUNT(types))] << 2;
        return attributes | (STAGE2_READ_WRITE ^ some_of(STAGE2_READ_WRITE, 5));
    }
    attributes |= below(normal_only ? NORMAL_TYPES : 8) << 2 | some_of(BIT(5) | BIT(7), 3);
    return attributes | (space->one_level ? BIT(6) : some_of(BIT(6) | BIT(11), 2) | some_of(BIT(53), 4));
}

// Maps some unused address to `output`, more often well than badly, and returns it. With `stage2`, tables may be
// reached through random mappings of their own.
static uint64_t map_randomly(struct space *space, uint64_t output, struct space *stage2) {
    // A block any higher is a translation fault, but QEMU 7.2 accepts it.
    unsigned highest = space->large_granule ? 2 : 1;
    highest = highest > space->first_level ? highest : space->first_level;
    unsigned last = highest + below(4 - highest);
    uint64_t kept = BIT(shift(space, last)) - 1, input, first_index;
    bool taken;
    do {
        input = (random64() & (BIT(space->bits) - 1) & ~kept) | (output & kept);
        first_index = index_at(space, space->first_level, input);
        taken = false;
        for (unsigned use = 0; use < space->uses; use++) {
            taken |= space->used[use] == first_index;
        }
    } while (taken);
    space->used[space->uses++] = first_index;

    uint64_t *table = space->root;
    for (unsigned level = space->first_level; level <= last; level++) {
        uint64_t *entry = &table[index_at(space, level, input)], descriptor;
        if (level == last) {
            descriptor = (output & ~kept) | leaf_attributes(space) | (level == 3 ? TABLE_OR_PAGE : VALID);
            descriptor ^= level == 3 && one_in(32) ? 2 : 0;
        } else {
            table = tables[tables_used++];
            descriptor = (uint64_t)table;
            if (stage2 && one_in(4)) {
                descriptor = map_randomly(stage2, descriptor, 0);
                stage2 = 0;
            }
            uint64_t limits = space->stage2 ? 0 : space->one_level ? BIT(60) | BIT(62) | BIT(63) : 31ul << 59;
            descriptor |= some_of(limits, 10) | TABLE_OR_PAGE;
        }
        descriptor ^= some_of(VALID, 32) | (one_in(40) ? BIT(41 + below(7)) : 0);
        set(entry, descriptor);
        show(space->stage2 ? "s2" : "s1", descriptor);
    }
    return input;
}

// T0SZ and TG0, with cacheable walks.
static uint64_t control_bits(const struct space *space) {
    return (64 - space->bits) | 0x3500 | (space->large_granule ? BIT(14) : 0);
}

// An address that the tables do not cover, or one with a tag.
static uint64_t disturb(uint64_t address, const struct space *space) {
    address ^= one_in(24) ? BIT(space->bits + below(55 - space->bits)) : 0;
    return address ^ (one_in(8) ? random64() << 56 : 0);
}

static uint64_t set_up_one_level(unsigned el, uint64_t target, uint64_t *sctlr) {
    struct space space = stage1_space(32, true);
    map_image(&space);
    uint64_t address = disturb(map_randomly(&space, target, 0), &space);
    uint64_t tcr = control_bits(&space) | below(3) << 16 | some_of(BIT(20), 2) | BIT(23) | BIT(31);
    *sctlr = SCTLR_EL2_RES1 | SCTLR_M | SCTLR_CACHES | some_of(SCTLR_A | SCTLR_WXN, 4);
    show("tcr", tcr);
    show("sctlr", *sctlr);
    if (el == 2) {
        WRITE(tcr_el2, tcr);
        WRITE(ttbr0_el2, space.root);
    } else {
        WRITE(tcr_el3, tcr);
        WRITE(ttbr0_el3, space.root);
    }
    return address;
}

static uint64_t set_up_el1(uint64_t target, bool two_stages) {
    struct space stage2;
    if (two_stages) {
        stage2 = stage2_space();
        map_image(&stage2);
        target = map_randomly(&stage2, target, 0);
        uint64_t start = (stage2.large_granule ? 3 : 2) - stage2.first_level;
        uint64_t vtcr = control_bits(&stage2) | start << 6 | 2 << 16 | BIT(31);
        uint64_t hcr = HCR_RW | HCR_VM | some_of(BIT(2), 2);
        WRITE(vtcr_el2, vtcr);
        WRITE(vttbr_el2, (uint64_t)stage2.root | below(256) << 48);
        WRITE(hcr_el2, hcr);
        show("vtcr", vtcr);
        show("hcr", hcr);
        target ^= one_in(24) ? BIT(stage2.bits) : 0;
    }
    struct space low = stage1_space(32, false), high = stage1_space(25, false);
    map_image(&low);
    bool upper = one_in(2);
    struct space *space = upper ? &high : &low;
    uint64_t address = map_randomly(space, target, two_stages ? &stage2 : 0);
    address = disturb(address | (upper ? -BIT(high.bits) : 0), space);
    uint64_t tcr = control_bits(&low) | control_bits(&high) << 16 | BIT(31) | some_of(BIT(23), 24);
    tcr |= (one_in(4) ? below(2) : 2) << 32 | some_of(BIT(22) | BIT(36) | BIT(37) | BIT(38), 2);
    uint64_t sctlr = SCTLR_EL1_RES1 | SCTLR_M | SCTLR_CACHES | SCTLR_DZE | some_of(SCTLR_A | SCTLR_WXN, 4);
    if (two_stages && !normal_only && one_in(8)) {
        sctlr &= ~SCTLR_M;
        address = target;
    }
    WRITE(tcr_el1, tcr);
    WRITE(ttbr0_el1, (uint64_t)low.root | below(256) << 48);
    WRITE(ttbr1_el1, (uint64_t)high.root | below(256) << 48);
    WRITE(sctlr_el1, sctlr);
    show("tcr", tcr);
    show("sctlr", sctlr);
    return address;
}

#define BR_X1 0xd61f0020
#define DC_ZVA 0xd50b7421
#define AT(op1, op2) (0xd5087801 | (op1) << 16 | (op2) << 5)

// Each takes its address from x1.
static const uint32_t accesses[] = {
    0xf9400020, // ldr x0
    0x39c00020, // ldrsb w0
    0x79800020, // ldrsh x0
    0xb8404420, // ldr w0, post-indexed
    0xc8dffc20, // ldar x0
    0x885f7c20, // ldxr w0
    0x29400820, // ldp w0, w2
    0xf8400820, // ldtr x0
    0xf9000020, // str x0
    0x79000020, // strh w0
    0x889ffc20, // stlr w0
    0x29000820, // stp w0, w2
    0xb8000820, // sttr w0
    DC_ZVA,     BR_X1, BR_X1, BR_X1, BR_X1,
};

static void show_translation(uint64_t par) {
    unsigned attributes = par >> 56;
    if (par & 1) {
        // For a stage 2 fault on a stage 1 table, QEMU 7.2 gives the level of the wrong stage.
        par &= par & BIT(8) ? ~6ul : ~0ul;
    } else if (attributes < 0x10 || attributes == 0x44) {
        // Such memory is always Outer Shareable, but QEMU 7.2 repeats the descriptor.
        par &= ~0x180ul;
    }
    show("par", par);
}

void translation_case(void) {
    static const unsigned regimes[] = {1, 1, 1, 1, 1, 1, 2, 3};
    unsigned regime = PICK(regimes);
    bool secure = regime != 2 && one_in(4), translates = one_in(3);
    struct step step = {.x0 = random64(), .sctlr_el3 = SCTLR_EL2_RES1, .pstate = 0x3c0};
    if (translates) {
        step.el = regime + below(4 - regime);
        step.el += secure && step.el == 2;
        step.word = regime == 3 ? AT(6, below(2)) : regime == 2 ? AT(4, below(2)) : AT(0, below(4));
        step.word = regime == 1 && step.el > 1 && one_in(2) ? AT(4, 4 + below(4)) : step.word;
    } else {
        step.el = regime == 1 ? below(2) : regime;
        step.word = PICK(accesses);
    }
    // A misaligned PC comes before an instruction abort, but not in QEMU 7.2. The trap cases have it alone.
    bool misaligned = !translates && step.word != BR_X1 && one_in(6);
    normal_only = misaligned || step.word == BR_X1 || step.word == DC_ZVA;

    clear_tables();
    uint64_t scr = SCR_BASE | (secure ? 0 : SCR_NS) | some_of(BIT(9), 4), sctlr_el2 = SCTLR_EL2_RES1;
    show("scr", scr);
    WRITE(scr_el3, scr);
    WRITE(hcr_el2, HCR_RW);
    WRITE(mair_el1, MAIR);
    WRITE(mair_el2, MAIR);
    WRITE(mair_el3, MAIR);
    volatile uint64_t *data = (uint64_t *)(DATA + 16 * below(4096));
    *data = random64() << 32 | BRK | below(65536) << 5;
    uint64_t target = (uint64_t)data + (misaligned ? 1 + below(7) : 0);
    step.x1 = regime == 1 ? set_up_el1(target, !secure && one_in(2))
                          : set_up_one_level(regime, target, regime == 2 ? &sctlr_el2 : &step.sctlr_el3);
    WRITE(sctlr_el2, sctlr_el2);
    __asm__ volatile("dsb sy; isb; tlbi alle1; tlbi alle2; tlbi alle3; dsb sy; isb" : : : "memory");
    show("address", step.x1);

    struct outcome outcome = show_and_run(step);
    if (!outcome.completed) {
        bool stage2_abort = regime == 1 && outcome.vector >> 12 == 2, on_walk = stage2_abort && outcome.esr & BIT(7);
        // As in PAR_EL1, the level is wrong. And QEMU 7.2 describes the instruction after stage 1 aborts at EL2 too.
        outcome.esr &= ~(on_walk ? 3ul : 0) & ~(regime == 2 && outcome.esr >> 26 == 0x25 ? 0x1ffc000ul : 0);
        show_exception(&outcome);
        // HPFAR_EL2 is UNKNOWN after a permission fault, unless that was on a stage 1 table.
        if (on_walk || (stage2_abort && (outcome.esr & 0x3c) != 0x0c)) {
            show("hpfar", outcome.hpfar);
        }
    } else if (translates) {
        show_translation(READ(par_el1));
    }
    show("x0", outcome.x0);
    show("data", *data);
}
