/* A hypervisor keeps four counters, and its guest uses one of them. Run with --set entry.el=2. */
#include "pmu.h"

PROFILED static void guest(void) {
    WRITE(pmselr_el0, 5);
    WRITE(pmxevtyper_el0, INST_RETIRED);
    WRITE(pmcntenset_el0, 1 << 5);
    WRITE(pmcr_el0, PMCR_E);
    work();
    report("instructions", READ(pmxevcntr_el0));
}

int main(void) {
    catch_exceptions();
    WRITE(mdcr_el2, argument_is("mended") ? 6 : 2);
    run_at(EL1, guest);
    return 0;
}
