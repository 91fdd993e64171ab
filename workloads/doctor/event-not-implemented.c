/* An event number from the Cortex-A72's manual counts nothing. */
#include "pmu.h"

#define INST_SPEC 0x1b

int main(void) {
    WRITE(pmevtyper0_el0, argument_is("mended") ? INST_RETIRED : INST_SPEC);
    WRITE(pmcntenset_el0, 1);
    WRITE(pmcr_el0, PMCR_E);
    work();
    report("instructions", READ(pmevcntr0_el0));
    return 0;
}
