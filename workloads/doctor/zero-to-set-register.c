/* A zero written to PMCNTENSET_EL0 does not stop a counter. */
#include "pmu.h"

int main(void) {
    bool mended = argument_is("mended");
    WRITE(pmevtyper0_el0, INST_RETIRED);
    WRITE(pmcntenset_el0, 1);
    WRITE(pmcr_el0, PMCR_E);
    work();
    if (mended) {
        WRITE(pmcntenclr_el0, 1);
    } else {
        WRITE(pmcntenset_el0, 0);
    }
    uint64_t stopped_at = READ(pmevcntr0_el0);
    work();
    print(READ(pmevcntr0_el0) == stopped_at ? "it has stopped\n" : "it counts on\n");
    return 0;
}
