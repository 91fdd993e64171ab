/* The write that resets the counters also switches them off. */
#include "pmu.h"

int main(void) {
    WRITE(pmevtyper0_el0, INST_RETIRED);
    WRITE(pmcntenset_el0, CYCLE_COUNTER | 1);
    WRITE(pmcr_el0, PMCR_E);
    WRITE(pmcr_el0, PMCR_P | PMCR_C | (argument_is("mended") ? PMCR_E : 0));
    work();
    report("cycles", READ(pmccntr_el0));
    report("instructions", READ(pmevcntr0_el0));
    return 0;
}
