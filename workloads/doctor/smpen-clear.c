/* Start-up code sets a field of CPUECTLR_EL1, and forgets the bit that makes the core coherent with the others. */
#include "system.h"

#define RETENTION_AFTER_2_TICKS 1
#define SMPEN (1 << 6)

static volatile unsigned arrived;

static void arrive(void) {
    arrived = 1;
}

int main(void) {
    WRITE(s3_1_c15_c2_1, RETENTION_AFTER_2_TICKS | (argument_is("mended") ? SMPEN : 0));
    run_on_core(1, arrive);
    report("arrived", arrived);
    return 0;
}
