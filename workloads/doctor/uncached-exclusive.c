/* A lock lies in uncached memory, where an exclusive access needs a global monitor. A Raspberry Pi has none. */
#include "system.h"

static volatile uint64_t cached_lock;

int main(void) {
    volatile uint64_t *lock = argument_is("mended") ? &cached_lock : UNCACHED;
    *lock = 0;
    catch_exceptions();
    __asm__ volatile("ldaxr x9, %0; clrex" : : "Q"(*lock) : "x9");
    report("syndrome", last_trap.syndrome);
    return 0;
}
