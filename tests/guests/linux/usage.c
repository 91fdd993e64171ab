/* Checks that the kernel's time shows in a program's clocks and usage, once and in the right thread. It needs two
 * cores, and prints each check that fails. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

enum { MIB = 1 << 20, MILLISECOND = 1000000, ROUNDS = 200 };

static int failures, there[2], back[2];

static void within(const char *what, double value, double least, double most) {
    if (!(least <= value && value <= most))
        failures += printf("%s is %g, not from %g to %g\n", what, value, least, most) > 0;
}

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static double nanoseconds(struct timeval time) {
    return time.tv_sec * 1e9 + time.tv_usec * 1e3;
}

static void pin(long core) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(core, &set);
    sched_setaffinity(0, sizeof set, &set);
}

static void populate(long bytes) {
    void *start = mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(start, bytes, MADV_NOHUGEPAGE);
    mlock(start, bytes);
}

static void system_and_user_time(void) {
    struct rusage start, between, end;
    struct tms ticks;
    getrusage(RUSAGE_SELF, &start);
    double began = now(CLOCK_MONOTONIC);
    populate(32 * MIB);
    double populated = now(CLOCK_MONOTONIC);
    getrusage(RUSAGE_SELF, &between);
    while (now(CLOCK_MONOTONIC) < populated + MILLISECOND) {
    }
    getrusage(RUSAGE_THREAD, &end);
    times(&ticks);
    double system_time = nanoseconds(between.ru_stime) - nanoseconds(start.ru_stime);
    within("the system's share of a call", system_time / (populated - began), 0.99, 1.01);
    within("a loop's user time", (nanoseconds(end.ru_utime) - nanoseconds(between.ru_utime)) / MILLISECOND, 0.98, 1.02);
    within("the ticks of system time", ticks.tms_stime, (long)(system_time / 1e7), system_time / 1e7 + 1);
    within("the count of faults", between.ru_minflt - start.ru_minflt, 8192, 8200);
    within("the peak of memory in MiB", end.ru_maxrss / 1024., 32, 34);
}

static double answering_time;

static void *answer(void *nothing) {
    char byte;
    for (int round = 0; round < ROUNDS; round++)
        read(there[0], &byte, 1), write(back[1], &byte, 1);
    answering_time = now(CLOCK_THREAD_CPUTIME_ID);
    return nothing;
}

static void two_threads_on_one_core(void) {
    pthread_t thread;
    char byte = 0;
    double wall = now(CLOCK_MONOTONIC), cpu = now(CLOCK_PROCESS_CPUTIME_ID);
    pthread_create(&thread, 0, answer, 0);
    for (int round = 0; round < ROUNDS; round++)
        write(there[1], &byte, 1), read(back[0], &byte, 1);
    pthread_join(thread, 0);
    cpu = now(CLOCK_PROCESS_CPUTIME_ID) - cpu, wall = now(CLOCK_MONOTONIC) - wall;
    within("the use of a busy core", cpu / wall, 0.99, 1.01);
    within("the share of one of two like threads", answering_time / cpu, 0.45, 0.55);
}

static double overslept, woken;

static void *sleep_then_read(void *nothing) {
    char byte;
    pin(1);
    write(back[1], "", 1);
    double began = now(CLOCK_MONOTONIC);
    usleep(1000);
    overslept = now(CLOCK_MONOTONIC) - began - MILLISECOND;
    read(there[0], &byte, 1);
    woken = now(CLOCK_MONOTONIC);
    return nothing;
}

static void two_cores(void) {
    static char bytes[60000];
    pthread_t thread;
    pthread_create(&thread, 0, sleep_then_read, 0);
    read(back[0], bytes, 1);
    populate(16 * MIB);
    write(there[1], bytes, sizeof bytes);
    double written = now(CLOCK_MONOTONIC);
    pthread_join(thread, 0);
    within("the lateness of a sleep that ends in another core's long call", overslept, 0, 0.1 * MILLISECOND);
    within("the time from a write to its reader's waking", woken - written, 0, 0.1 * MILLISECOND);
}

int main(void) {
    pin(0), pipe(there), pipe(back);
    system_and_user_time(), two_threads_on_one_core(), two_cores();
    return failures;
}
