/* Exceptions, exception levels, interrupts and other cores, for the workloads that need them. */
#pragma once

#include "runtime.h"

#define TIMER_INTERRUPT 27
#define PMU_INTERRUPT 23

/* The latest synchronous exception. The handler skips an instruction that traps. */
struct trap {
    unsigned el;
    uint64_t syndrome;
};
extern volatile struct trap last_trap;

/* Installs the vectors at this level and all below it. */
void catch_exceptions(void);

/* The low two bits are the exception level. */
enum level { SECURE_EL0, SECURE_EL1, EL3 = 3, EL0, EL1, EL2 };

/* Calls `function` at this level or a lower one, with interrupts masked. Only EL3 can change the security state.
 * For one core at a time, after catch_exceptions. */
void run_at(enum level level, void (*function)(void));

/* Enables one of this core's private interrupts at the GIC, as an FIQ or an IRQ, and leaves it masked in PSTATE. */
void enable_interrupt(unsigned intid, bool fiq);
/* Called for each interrupt, if set. */
extern void (*volatile on_interrupt)(unsigned intid);

/* Powers up another core, runs `function` on it, and waits until that returns. The core then stays up, asleep. */
void run_on_core(unsigned core, void (*function)(void));

/* Sleeps for a millisecond as a kernel's deep idle state would: the core is off meanwhile. */
void sleep_powered_down(void);
