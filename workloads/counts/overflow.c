/* Software increments, chaining, the divider and overflow interrupts. They work under --fast too. */
#include "pmu.h"

#define PERIOD 10000

static volatile uint64_t interrupts, overshoot;

static void software_increment(void) {
    WRITE(pmevtyper0_el0, SW_INCR);
    WRITE(pmevtyper1_el0, CHAIN);
    WRITE(pmevtyper2_el0, SW_INCR);
    WRITE(pmevcntr0_el0, -3);
    WRITE(pmcntenset_el0, 7);
    WRITE(pmswinc_el0, 7); /* Lost, because PMCR_EL0.E is clear. */
    WRITE(pmcr_el0, PMCR_E);
    for (int count = 0; count < 10; count++) {
        WRITE(pmswinc_el0, count < 4 ? 7 : 1);
    }
    report("low half", READ(pmevcntr0_el0));
    report("high half", READ(pmevcntr1_el0));
    report("other counter", READ(pmevcntr2_el0));
    report("flags", READ(pmovsclr_el0));
}

static void cycle_counter(const char *label, uint64_t pmcr) {
    WRITE(pmcr_el0, PMCR_P);
    WRITE(pmevtyper0_el0, CPU_CYCLES);
    WRITE(pmccntr_el0, 0xffffffff);
    WRITE(pmovsclr_el0, 0xffffffff);
    WRITE(pmcntenset_el0, CYCLE_COUNTER);
    WRITE(pmcr_el0, PMCR_E | pmcr);
    work();
    WRITE(pmcr_el0, pmcr);
    print(label);
    report(" cycles", READ(pmevcntr0_el0));
    print(label);
    report(" steps", READ(pmccntr_el0) - 0xffffffff);
    print(label);
    report(" flag", READ(pmovsclr_el0) >> 31);
}

/* Starts the next period, as a sampling profiler does. */
static void sample(unsigned intid) {
    uint64_t count = READ(pmevcntr0_el0);
    overshoot = count > overshoot ? count : overshoot;
    interrupts += intid == PMU_INTERRUPT && READ(pmovsclr_el0) == 1;
    WRITE(pmevcntr0_el0, -PERIOD);
    WRITE(pmovsclr_el0, 1);
}

static void sampling(void) {
    on_interrupt = sample;
    enable_interrupt(PMU_INTERRUPT, false);
    WRITE(pmevtyper0_el0, INST_RETIRED);
    WRITE(pmevcntr0_el0, -PERIOD);
    WRITE(pmovsclr_el0, 0xffffffff);
    WRITE(pmintenset_el1, 1);
    WRITE(pmcr_el0, PMCR_E | PMCR_C);
    __asm__ volatile("msr daifclr, #2");
    for (int count = 0; count < 52; count++) {
        work();
    }
    __asm__ volatile("msr daifset, #2");
    report("interrupts", interrupts);
    report("instructions from overflow to handler", overshoot);
}

int main(void) {
    catch_exceptions();
    software_increment();
    cycle_counter("plain", 0);
    cycle_counter("divided", PMCR_D);
    cycle_counter("long", PMCR_D | PMCR_LC);
    sampling();
    return 0;
}
