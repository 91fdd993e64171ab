/* A 32-bit counter wraps, and the count goes down. It starts where it would be after 3.6 seconds at 1.2 GHz. */
#include "pmu.h"

#define START 0xffffff00

int main(void) {
    bool mended = argument_is("mended");
    WRITE(pmevtyper0_el0, CPU_CYCLES);
    WRITE(pmevcntr0_el0, START);
    WRITE(pmevtyper1_el0, CHAIN);
    WRITE(pmcntenset_el0, mended ? 3 : 1);
    WRITE(pmcr_el0, PMCR_E);
    work();
    WRITE(pmcr_el0, 0);
    uint64_t high = mended ? READ(pmevcntr1_el0) : 0;
    uint64_t end = high << 32 | READ(pmevcntr0_el0);
    report("cycles at the start", START);
    report(end < START ? "went down to" : "went up to", end);
    return 0;
}
