/* Hands work to a core that sleeps in WFE, and sends no event. It needs --cores 2. */
#include "system.h"

#define PSCI_CPU_ON 0xc4000003

extern const char warm_start[];
static volatile bool is_ready, has_work, is_done;

static void worker(void) {
    is_ready = true;
    while (!has_work) {
        __asm__ volatile("wfe");
    }
    is_done = true;
}

static void start_worker(void) {
    register uint64_t x0 __asm__("x0") = PSCI_CPU_ON;
    register uint64_t x1 __asm__("x1") = 1;
    register const char *x2 __asm__("x2") = warm_start;
    register void (*x3)(void) __asm__("x3") = worker;
    __asm__ volatile("hvc #0" : "+r"(x0), "+r"(x1), "+r"(x2), "+r"(x3) : : "memory");
    while (x0 == 0 && !is_ready) {
    }
}

static void delay(void) {
    for (volatile unsigned count = 0; count < 10000; count++) {
    }
}

int main(void) {
    start_worker();
    delay();
    has_work = true;
    if (argument_is("mended")) {
        __asm__ volatile("dsb sy; sev");
    }
    delay();
    print(is_done ? "done\n" : "the worker never woke\n");
    return 0;
}
