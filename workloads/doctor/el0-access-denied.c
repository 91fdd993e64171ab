/* Reading the cycle counter at EL0 works on core 0 and traps on core 1. Run with --cores 2. */
#include "pmu.h"

static bool mended;

static void open_pmu(void) {
    WRITE(pmuserenr_el0, PMUSERENR_EN);
    WRITE(pmcntenset_el0, CYCLE_COUNTER);
    WRITE(pmcr_el0, PMCR_E);
}

PROFILED static void application(void) {
    READ(pmccntr_el0);
    print(last_trap.el ? "illegal instruction\n" : "read the cycle counter\n");
}

static void start_application(void) {
    catch_exceptions();
    run_at(EL0, application);
}

static void second_core(void) {
    if (mended) {
        open_pmu();
    }
    start_application();
}

int main(void) {
    mended = argument_is("mended");
    open_pmu();
    start_application();
    run_on_core(1, second_core);
    return 0;
}
