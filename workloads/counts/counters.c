/* Counts six events over the routines of probes.S with the guest's own counters, for comparison with the database.
 * The argument holds the events' numbers, a byte each. The counters run from `counting_starts` to `counting_ends`. */
#include "pmu.h"
#include "probes.h"

static UNINITIALISED char buffer[10 * MIB];

static void share_lines(void) {
    memory_instructions(buffer);
}

PROFILED static void exercise(void) {
    static probe *const routines[] = {fill_lines,         lines_from_memory, sequential_lines,    dirty_lines,
                                      scattered_pages,    scattered_code,    memory_instructions, loop_exits,
                                      random_jumps,       multiply_chain,    pointer_chain,       float_chain,
                                      system_instructions};
    for (size_t index = 0; index < sizeof routines / sizeof *routines; index++) {
        routines[index](buffer);
    }
    uncached_words((void *)UNCACHED);
    enable_interrupt(0, false);
    self_irqs(buffer);
    enable_interrupt(0, true);
    self_fiqs(buffer);
    run_on_core(1, share_lines);
    cached_words(buffer);
}

int main(void) {
    catch_exceptions();
    uint64_t events = numeric_argument(0x100317061108);
    for (int counter = 0; counter < 6; counter++) {
        WRITE(pmselr_el0, counter);
        WRITE(pmxevtyper_el0, events >> 8 * counter & 0xff);
    }
    WRITE(pmcntenset_el0, CYCLE_COUNTER | 0x3f);

    __asm__ volatile("msr pmcr_el0, %0; counting_starts:" : : "r"((uint64_t)(PMCR_E | PMCR_P | PMCR_C)) : "memory");
    exercise();
    __asm__ volatile("msr pmcr_el0, xzr; counting_ends:" : : : "memory");

    for (int counter = 0; counter < 6; counter++) {
        WRITE(pmselr_el0, counter);
        report("count", READ(pmxevcntr_el0));
    }
    report("cycles", READ(pmccntr_el0));
    return 0;
}
