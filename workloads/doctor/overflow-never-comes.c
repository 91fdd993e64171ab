/* A counter is set up to overflow, and never enabled. With `asleep`, the program waits for its interrupt. */
#include "pmu.h"

int main(void) {
    bool mended = argument_is("mended"), asleep = argument_is("asleep");
    enable_interrupt(PMU_INTERRUPT, false);
    WRITE(pmevtyper0_el0, INST_RETIRED);
    WRITE(pmevcntr0_el0, 0xffffff00);
    WRITE(pmintenset_el1, 1);
    WRITE(pmcr_el0, PMCR_E);
    if (mended) {
        WRITE(pmcntenset_el0, 1);
    }
    if (asleep) {
        work();
        __asm__ volatile("wfi");
    }
    int tries = 1000;
    while (tries > 0 && !READ(pmovsset_el0)) {
        tries--;
    }
    print(tries > 0 ? "it overflowed\n" : "timed out\n");
    return 0;
}
