/* The instructions of a call to the firmware are missing from a count. Run with --set entry.el=3. */
#include "pmu.h"

PROFILED static void measure(void) {
    WRITE(pmevtyper0_el0, INST_RETIRED);
    WRITE(pmcntenset_el0, 1);
    WRITE(pmcr_el0, PMCR_E);
    uint64_t before = READ(pmevcntr0_el0);
    __asm__ volatile("smc #0" : : : "memory");
    uint64_t instructions = READ(pmevcntr0_el0) - before;
    print(instructions < 10 ? "the call was free\n" : "the call had a cost\n");
}

int main(void) {
    catch_exceptions();
    WRITE(mdcr_el3, argument_is("mended") ? MDCR_SPME : 0);
    run_at(EL1, measure);
    return 0;
}
