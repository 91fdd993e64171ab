/* A Linux program whose two threads, on two cores, each count in a variable of their own.
 *   sharing [padded]
 * Unless padded, the variables share a cache line. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>

#define TURNS 500000
#define COUNTERS_IN_A_LINE 8

static volatile uint64_t counters[2 * COUNTERS_IN_A_LINE] __attribute__((aligned(64)));
static pthread_barrier_t together;
static long spacing;

__attribute__((noipa)) static void count(volatile uint64_t *counter) {
    for (long turn = 0; turn < TURNS; turn++) {
        ++*counter;
    }
}

static void *count_on_core(void *core) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET((long)core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
    pthread_barrier_wait(&together);
    count(&counters[(long)core * spacing]);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t other;
    (void)argv;
    spacing = argc > 1 ? COUNTERS_IN_A_LINE : 1;
    pthread_barrier_init(&together, NULL, 2);
    pthread_create(&other, NULL, count_on_core, (void *)1);
    count_on_core((void *)0);
    pthread_join(other, NULL);
    printf("counted %lu\n", counters[0] + counters[spacing]);
    return 0;
}
