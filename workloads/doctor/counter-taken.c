/* While a program at EL0 counts its instructions, the kernel uses the same counter for something else. */
#include "pmu.h"

static void start_measuring(void) {
    WRITE(pmevtyper0_el0, INST_RETIRED);
    WRITE(pmcntenset_el0, 1);
    WRITE(pmcr_el0, PMCR_E);
}

PROFILED static void finish_measuring(void) {
    work();
    report("instructions", READ(pmevcntr0_el0));
}

PROFILED static void kernel_profiler(bool mended) {
    uint64_t type = READ(pmevtyper0_el0), count = READ(pmevcntr0_el0);
    WRITE(pmevtyper0_el0, SW_INCR);
    WRITE(pmevcntr0_el0, 0);
    if (mended) {
        WRITE(pmevtyper0_el0, type);
        WRITE(pmevcntr0_el0, count);
    }
}

int main(void) {
    catch_exceptions();
    WRITE(pmuserenr_el0, PMUSERENR_EN);
    run_at(EL0, start_measuring);
    kernel_profiler(argument_is("mended"));
    run_at(EL0, finish_measuring);
    return 0;
}
