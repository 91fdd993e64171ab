/* A Linux program's thread goes to another core between two reads of the cycle counter. Run with --cores 2. */
#include "../linux/linux.h"

#define SYS_sched_setaffinity 122

static uint64_t cycles(void) {
    uint64_t count;
    __asm__ volatile("mrs %0, pmccntr_el0" : "=r"(count) : : "memory");
    return count;
}

static void move_to(int core) {
    uint64_t mask = 1 << core;
    CALL(SYS_sched_setaffinity, 0, sizeof mask, (long)&mask);
}

static int run(int count, char **arguments) {
    move_to(0);
    for (volatile int round = 0; round < 100000; round++) {
    }
    if (same(arguments[count - 1], "mended")) {
        move_to(1);
    }
    uint64_t before = cycles();
    move_to(1);
    print(cycles() < before ? "time ran backwards\n" : "time ran on\n");
    return 0;
}
