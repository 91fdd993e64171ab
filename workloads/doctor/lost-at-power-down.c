/* The cycle counter works across a busy loop, and reads 0 after a sleep. */
#include "pmu.h"

static void start_cycle_counter(uint64_t from) {
    WRITE(pmccntr_el0, from);
    WRITE(pmcntenset_el0, CYCLE_COUNTER);
    WRITE(pmcr_el0, PMCR_E);
}

int main(void) {
    start_cycle_counter(0);
    work();
    uint64_t before = READ(pmccntr_el0);
    report("cycles after a busy loop", before);
    sleep_powered_down();
    if (argument_is("mended")) {
        start_cycle_counter(before);
    }
    report("cycles after a sleep", READ(pmccntr_el0));
    return 0;
}
