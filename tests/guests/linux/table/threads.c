/* Futexes and scheduling. */
#include "show.h"
#include <linux/futex.h>
#include <linux/membarrier.h>

static uint32_t words[2];
static volatile int is_held, stop;

static long futex(uint32_t *word, int operation, long value, long timeout, uint32_t *other, long extra) {
    return syscall(SYS_futex, word, operation, value, timeout, other, extra);
}

static void *wait_on(void *word) {
    return outcome(futex(word, FUTEX_WAIT_BITSET, 0, 0, 0, 2));
}

static void *lock_inheriting(void *unused) {
    long result = futex(words, FUTEX_LOCK_PI, 0, 0, 0, 0);
    return outcome(result ?: is_held * 10 + !!(words[0] & FUTEX_OWNER_DIED));
}

static void *lock_and_exit(void *unused) {
    futex(words, FUTEX_LOCK_PI, 0, 0, 0, 0);
    settle();
    settle();
    return 0;
}

void futexes(void) {
    pthread_t waiters[3];
    for (int index = 0; index < 3; index++) {
        waiters[index] = start(wait_on, words);
        settle();
    }
    SHOW(futex(words, FUTEX_WAKE_BITSET, 9, 0, 0, 1));
    SHOW(futex(words, FUTEX_CMP_REQUEUE, 1, 1, words + 1, 5));
    SHOW(futex(words, FUTEX_CMP_REQUEUE, -1, 1, words + 1, 0));
    SHOW(futex(words, FUTEX_CMP_REQUEUE, 1, 1, words + 1, 0) + finish(waiters[0]));
    SHOW(futex(words, FUTEX_WAKE_OP, 0, 0, words + 1, FUTEX_OP(FUTEX_OP_ADD, 3, FUTEX_OP_CMP_EQ, 0)) * 10 + words[1]);
    SHOW(finish(waiters[1]) + finish(waiters[2]));
    SHOW(futex(words, FUTEX_WAIT, 0, (long)&(struct timespec){0, 1000}, 0, 0));
    SHOW(futex(words, FUTEX_WAKE | FUTEX_CLOCK_REALTIME, 1, 0, 0, 0));

    int file = memfd_create("shared", 0);
    SHOW(ftruncate(file, 4096));
    uint32_t *views[2];
    for (int index = 0; index < 2; index++)
        views[index] = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    pthread_t waiter = start(wait_on, views[0] + 5);
    settle();
    SHOW(futex(views[1] + 5, FUTEX_WAKE, 1, 0, 0, 0) + finish(waiter));

    /* No signal ends the wait for a priority-inheriting lock, but its owner's exit does. */
    count_signals(SIGUSR1, 0);
    is_held = 1;
    SHOW(futex(words, FUTEX_LOCK_PI, 0, 0, 0, 0) ?: words[0] == (uint32_t)gettid());
    SHOW(futex(words, FUTEX_TRYLOCK_PI, 0, 0, 0, 0));
    waiter = start(lock_inheriting, 0);
    settle();
    SHOW(pthread_kill(waiter, SIGUSR1));
    settle();
    is_held = 0;
    SHOW(futex(words, FUTEX_UNLOCK_PI, 0, 0, 0, 0) ?: finish(waiter) * 10 + caught);
    SHOW(futex(words, FUTEX_UNLOCK_PI, 0, 0, 0, 0));
    words[0] = 0x3fffff;
    SHOW(futex(words, FUTEX_LOCK_PI, 0, 0, 0, 0));
    words[0] = 0;
    pthread_t owner = start(lock_and_exit, 0);
    settle();
    SHOW(futex(words, FUTEX_LOCK_PI2, 0, (long)&(struct timespec){0, 1}, 0, 0));
    SHOW(finish(start(lock_inheriting, 0)) + finish(owner));

    size_t size;
    void *head;
    SHOW(syscall(SYS_get_robust_list, 0, &head, &size) ?: size);
    SHOW(syscall(SYS_set_robust_list, head, 8));
    SHOW(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
    SHOW(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0));
    SHOW(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
    SHOW(syscall(SYS_clone, CLONE_THREAD | CLONE_VM, 0, 0, 0, 0));
}

static void *own_niceness(void *unused) {
    return (void *)(long)getpriority(PRIO_PROCESS, 0);
}

static void *give_up_priority(void *unused) {
    struct sched_param none = {0}, high = {50};
    SHOW(sched_setscheduler(0, SCHED_FIFO, &high));
    SHOW(sched_setscheduler(0, SCHED_FIFO, &none));
    SHOW(sched_setscheduler(0, 9, &none));
    SHOW(sched_setscheduler(0x3fffff, SCHED_OTHER, &none));
    SHOW(sched_setparam(0, &high));
    SHOW(sched_getparam(0, &high) ?: high.sched_priority);
    SHOW(sched_setscheduler(0, SCHED_BATCH | SCHED_RESET_ON_FORK, &none) ?: sched_getscheduler(0));
    SHOW(sched_setscheduler(0, SCHED_OTHER, &none));
    SHOW(sched_setscheduler(0, SCHED_IDLE | SCHED_RESET_ON_FORK, &none));
    SHOW(sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &none));
    SHOW(setpriority(PRIO_PROCESS, 0, 5) ?: getpriority(PRIO_PROCESS, 0));
    SHOW(setpriority(PRIO_PROCESS, 0, 4));
    SHOW(setpriority(PRIO_PROCESS, 0, 99) ?: finish(start(own_niceness, 0)));
    SHOW(getpriority(PRIO_PROCESS, getpid()) + getpriority(PRIO_PGRP, 0));
    SHOW(getpriority(9, 0));
    return 0;
}

static void *spend_time(void *niceness) {
    struct timespec spent;
    setpriority(PRIO_PROCESS, 0, (long)niceness);
    while (!stop)
        ;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
    return (void *)spent.tv_nsec;
}

void scheduling(void) {
    cpu_set_t cores;
    struct rusage before, after;
    finish(start(give_up_priority, 0));
    SHOW(sched_get_priority_min(SCHED_RR) + sched_get_priority_max(SCHED_RR) + sched_get_priority_max(SCHED_IDLE));
    SHOW(sched_get_priority_max(9));
    SHOW(sched_rr_get_interval(0, &(struct timespec){0}));
    CPU_ZERO(&cores);
    SHOW(sched_setaffinity(0, sizeof cores, &cores));
    CPU_SET(0, &cores);
    SHOW(sched_setaffinity(0, sizeof cores, &cores) | sched_yield() | sched_getcpu());

    /* Ten steps of niceness are worth a ninth of the share. */
    pthread_t keen = start(spend_time, 0), nice = start(spend_time, (void *)10);
    SHOW(getrusage(RUSAGE_THREAD, &before) | usleep(120000) | getrusage(RUSAGE_THREAD, &after));
    stop = 1;
    SHOW(finish(keen) > 4 * finish(nice));
    SHOW(after.ru_nvcsw - before.ru_nvcsw);
}
