/* Two reads of a 32-bit counter lie on either side of a wrap. Only a 32-bit subtraction gives the right difference. */
#include "pmu.h"

PROFILED static uint64_t measure_wide(void) {
    uint64_t before = READ(pmevcntr0_el0);
    work();
    return READ(pmevcntr0_el0) - before;
}

PROFILED static uint32_t measure_narrow(void) {
    uint32_t before = READ(pmevcntr0_el0);
    work();
    return (uint32_t)READ(pmevcntr0_el0) - before;
}

int main(void) {
    bool mended = argument_is("mended");
    WRITE(pmevtyper0_el0, INST_RETIRED);
    WRITE(pmevcntr0_el0, 0xffffff00);
    WRITE(pmcntenset_el0, 1);
    WRITE(pmcr_el0, PMCR_E);
    report("instructions", mended ? measure_narrow() : measure_wide());
    return 0;
}
