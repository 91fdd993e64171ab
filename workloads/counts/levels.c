/* Where counters count: filters, Secure prohibition and the hypervisor's share. Start it at EL3. */
#include "pmu.h"

static uint64_t instructions, cycles;

/* Between the two reads of counter 0: the first of them, one more read, and 2001 instructions of work. */
static void measure(void) {
    uint64_t first_instructions, first_cycles, last_instructions, last_cycles;
    __asm__ volatile("mrs %0, pmevcntr0_el0; mrs %1, pmccntr_el0; mov x9, #1000; 1: subs x9, x9, #1; b.ne 1b;"
                     "mrs %2, pmevcntr0_el0; mrs %3, pmccntr_el0"
                     : "=r"(first_instructions), "=r"(first_cycles), "=r"(last_instructions), "=r"(last_cycles)
                     :
                     : "x9", "cc");
    instructions = last_instructions - first_instructions;
    cycles = last_cycles - first_cycles;
}

/* A letter for each level: `b` both counters counted, `c` only cycles, `-` neither, `?` anything else. */
static void show_levels(const char *label) {
    static const enum level levels[] = {SECURE_EL0, EL0, SECURE_EL1, EL1, EL2, EL3};
    print(label);
    for (int index = 0; index < 6; index++) {
        run_at(levels[index], measure);
        print(instructions == 2003 && cycles ? "b" : instructions ? "?" : cycles ? "c" : "-");
    }
    print("\n");
}

static void set_filter(uint64_t filter) {
    WRITE(pmevtyper0_el0, filter | INST_RETIRED);
    WRITE(pmccfiltr_el0, filter);
}

static void guest(void) {
    report("guest's N", READ(pmcr_el0) >> 11 & 31);
    report("guest's enables", READ(pmcntenset_el0));
    WRITE(pmswinc_el0, 0x3f);
    report("guest's counter 1", READ(pmevcntr1_el0));
    WRITE(pmcr_el0, PMCR_P);
    WRITE(pmcntenclr_el0, 0xffffffff);
}

static void increment_counter_5(void) {
    WRITE(pmswinc_el0, 1 << 5);
}

static void partition(void) {
    WRITE(pmevtyper1_el0, SW_INCR);
    WRITE(pmevtyper5_el0, SW_INCR | FILTER_NSH);
    WRITE(pmcntenset_el0, 0x3f);
    WRITE(pmcr_el0, PMCR_E | PMCR_P);
    WRITE(mdcr_el2, 2);
    run_at(EL2, increment_counter_5);
    report("counter 5 without HPME", READ(pmevcntr5_el0));
    WRITE(mdcr_el2, 2 | MDCR_HPME);
    run_at(EL2, increment_counter_5);
    run_at(EL1, guest);
    run_at(EL2, increment_counter_5);
    report("counter 1", READ(pmevcntr1_el0));
    report("counter 5", READ(pmevcntr5_el0));
    report("enables", READ(pmcntenset_el0));
}

int main(void) {
    catch_exceptions();
    WRITE(pmuserenr_el0, PMUSERENR_EN);
    WRITE(pmcntenset_el0, CYCLE_COUNTER | 1);
    WRITE(pmcr_el0, PMCR_E);
    set_filter(FILTER_NSH);
    show_levels("at reset: ");
    WRITE(pmcr_el0, PMCR_E | PMCR_DP);
    show_levels("with DP: ");

    WRITE(mdcr_el3, MDCR_SPME);
    for (uint64_t filter = 0; filter < 64; filter++) {
        set_filter(filter << 26);
        show_levels("filter: ");
    }
    partition();
    return 0;
}
