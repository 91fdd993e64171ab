/* A hypervisor clears MDCR_EL2, and its guest finds no event counters. Run with --set entry.el=2. */
#include "pmu.h"

PROFILED static void guest(void) {
    report("counters", READ(pmcr_el0) >> 11 & 31);
}

int main(void) {
    catch_exceptions();
    WRITE(mdcr_el2, argument_is("mended") ? READ(pmcr_el0) >> 11 & 31 : 0);
    run_at(EL1, guest);
    return 0;
}
