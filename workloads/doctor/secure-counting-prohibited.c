/* At EL3, cycles count and events do not. Run with --set entry.el=3. */
#include "pmu.h"

int main(void) {
    if (argument_is("mended")) {
        WRITE(mdcr_el3, MDCR_SPME);
    }
    WRITE(pmevtyper0_el0, INST_RETIRED);
    WRITE(pmcntenset_el0, CYCLE_COUNTER | 1);
    WRITE(pmcr_el0, PMCR_E);
    work();
    report("cycles", READ(pmccntr_el0));
    report("instructions", READ(pmevcntr0_el0));
    return 0;
}
