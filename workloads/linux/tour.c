/* A Linux program that does one small thing, named by its first argument. With none, it greets. */
#include "linux.h"

#define KIB 1024L
#define MIB (1024 * KIB)
#define PAGE (4 * KIB)
#define ROUTINE static __attribute__((noipa))

static char buffer[64 * KIB];

static char *map(long bytes, long protection) {
    const long private_anonymous_noreserve = 0x4022;
    return (char *)CALL(SYS_mmap, 0, bytes, protection, private_anonymous_noreserve, -1);
}

static long nanoseconds(void) {
    long time[2];
    CALL(SYS_clock_gettime, 1, (long)time);
    return time[0] * 1000000000 + time[1];
}

/* The rest of the arguments, then the environment. */
static int echo(char **strings) {
    for (int list = 0; list < 2; list++, strings++)
        for (; *strings; strings++)
            print(*strings), print("\n");
    return 7;
}

/* Copies a file, or standard input, and reports how many reads that took. */
static int cat(const char *path) {
    long file = path ? CALL(SYS_openat, -100, (long)path) : 0, length, reads = 0;
    if (file < 0)
        return (int)-file;
    for (; (length = CALL(SYS_read, file, (long)buffer, sizeof buffer)) > 0; reads++)
        CALL(SYS_write, 1, (long)buffer, length);
    report("reads", reads);
    return 0;
}

ROUTINE void touch_pages(volatile char *start, long bytes) {
    for (long at = 0; at < bytes; at += PAGE)
        start[at] = 1;
}

ROUTINE void visit_pages(volatile char *start, long bytes) {
    for (long at = 0; at < bytes; at += PAGE)
        start[at];
}

/* Goes over 4096 pages, eight times what the main TLB holds, with or without MADV_HUGEPAGE. */
static int stride(int huge) {
    char *start = (char *)(((long)map(18 * MIB, 3) + 2 * MIB - 1) & -2 * MIB);
    if (huge)
        CALL(SYS_madvise, (long)start, 16 * MIB, 14);
    touch_pages(start, 16 * MIB);
    visit_pages(start, 16 * MIB);
    return 0;
}

static volatile long alarms, handled_on_spare_stack;

static void on_alarm(void) {
    alarms++;
}

static void on_fault(int number, const long *info) {
    char local;
    handled_on_spare_stack = number == 11 && &local > buffer && &local < buffer + sizeof buffer;
    CALL(SYS_mprotect, info[2] & -PAGE, PAGE, 3);
}

/* Mends a fault from a handler on another stack, then spins until a timer has rung three times. */
static int signals(void) {
    const long siginfo_on_stack = 0x8000004;
    long stack[3] = {(long)buffer, 0, sizeof buffer}, every_100us[4] = {0, 100, 0, 100};
    long fault[4] = {(long)on_fault, siginfo_on_stack}, alarm[4] = {(long)on_alarm};
    CALL(SYS_sigaltstack, (long)stack);
    CALL(SYS_rt_sigaction, 11, (long)fault, 0, 8);
    CALL(SYS_rt_sigaction, 14, (long)alarm, 0, 8);
    touch_pages(map(PAGE, 0), PAGE);
    report("handled on the spare stack", handled_on_spare_stack);
    long start = nanoseconds();
    CALL(SYS_setitimer, 0, (long)every_100us);
    while (alarms < 3) {
    }
    report("tens of microseconds", (nanoseconds() - start) / 10000);
    return 0;
}

static int sleep_an_hour(void) {
    long hour[2] = {3600}, start = nanoseconds();
    CALL(SYS_nanosleep, (long)hour);
    report("milliseconds", (nanoseconds() - start) / 1000000);
    return 0;
}

/* Everything here would differ from run to run on a real machine. */
static int chance(void) {
    long random, time[2];
    CALL(SYS_getrandom, (long)&random, sizeof random);
    CALL(SYS_clock_gettime, 0, (long)time);
    report("random", random);
    report("seconds", time[0]);
    report("nanoseconds", time[1]);
    report("mapping", (long)map(PAGE, 3));
    return 0;
}

static int read_registers(void) {
    long midr, instructions, ticks;
    __asm__ volatile("mrs %0, midr_el1" : "=r"(midr));
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    __asm__ volatile("msr pmevtyper0_el0, %1\n"
                     "msr pmcntenset_el0, %2\n"
                     "msr pmcr_el0, %2\n"
                     "msr pmevcntr0_el0, xzr\n"
                     ".rept 100\nnop\n.endr\n"
                     "mrs %0, pmevcntr0_el0"
                     : "=r"(instructions)
                     : "r"(8L), "r"(1L));
    report("part", midr >> 4 & 0xfff);
    report("hundreds of instructions", instructions / 100);
    return 0;
}

ROUTINE void add_atomically(void) {
    __asm__ volatile(".inst 0xb8200041 // ldadd w0, w1, [x2]");
}

static int run(int count, char **arguments) {
    const char *what = count > 1 ? arguments[1] : "";
    if (same(what, "echo"))
        return echo(arguments + 2);
    if (same(what, "cat"))
        return cat(arguments[2]);
    if (same(what, "small-pages") || same(what, "huge-pages"))
        return stride(what[0] == 'h');
    if (same(what, "signals"))
        return signals();
    if (same(what, "sleep"))
        return sleep_an_hour();
    if (same(what, "chance"))
        return chance();
    if (same(what, "registers"))
        return read_registers();
    if (same(what, "unknown-call"))
        return (int)-(CALL(999, 0) + CALL(999, 0));
    if (same(what, "null"))
        touch_pages((char *)16, 1);
    if (same(what, "lse"))
        add_atomically();
    if (same(what, "deadlock"))
        CALL(SYS_futex, (long)&alarms, FUTEX_WAIT);
    if (same(what, "hog"))
        touch_pages(map(1024 * 1024 * MIB, 3), 1024 * 1024 * MIB);
    print("Hello from EL0\n");
    return 0;
}
