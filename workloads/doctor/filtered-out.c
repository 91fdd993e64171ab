/* A filter of all zeros leaves out EL2, where a Raspberry Pi starts a program. Run with --set entry.el=2. */
#include "pmu.h"

int main(void) {
    WRITE(pmccfiltr_el0, argument_is("mended") ? FILTER_NSH : 0);
    WRITE(pmcntenset_el0, CYCLE_COUNTER);
    WRITE(pmcr_el0, PMCR_E);
    work();
    report("cycles", READ(pmccntr_el0));
    return 0;
}
