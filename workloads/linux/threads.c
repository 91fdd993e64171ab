/* Four Linux threads each work alone for a while, then add to one total under a futex lock. */
#include "linux.h"

enum { THREADS = 4, ROUNDS = 200, STEPS = 2000, STACK_BYTES = 4096 };

static _Alignas(16) char stacks[THREADS][STACK_BYTES];
/* Each thread's id, which the kernel clears when it ends. */
static int alive[THREADS];
static int started, lock, total, cores_used;

/* The lock is 0 when free, 1 when held, and 2 when another thread may be waiting. */
static void acquire(void) {
    int expected = 0;
    if (__atomic_compare_exchange_n(&lock, &expected, 1, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return;
    while (__atomic_exchange_n(&lock, 2, __ATOMIC_ACQUIRE))
        CALL(SYS_futex, (long)&lock, FUTEX_WAIT, 2);
}

static void release(void) {
    if (__atomic_exchange_n(&lock, 0, __ATOMIC_RELEASE) == 2)
        CALL(SYS_futex, (long)&lock, FUTEX_WAKE, 1);
}

static __attribute__((noipa)) void work(void) {
    for (int step = 0; step < STEPS; step++)
        __asm__ volatile("");
}

static void worker(void) {
    /* On one core, only the end of a time slice gets a thread past this. */
    __atomic_add_fetch(&started, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&started, __ATOMIC_RELAXED) < 2) {
    }
    for (int round = 0; round < ROUNDS; round++) {
        unsigned core;
        work();
        acquire();
        int before = total;
        CALL(SYS_getcpu, (long)&core);
        cores_used |= 1 << core;
        total = before + 1;
        release();
    }
    CALL(SYS_exit, 0);
}

static void spawn(int thread) {
    /* What pthread_create passes, but for CLONE_SETTLS. */
    const long flags = 0x350f00;
    register long x8 __asm__("x8") = SYS_clone, x0 __asm__("x0") = flags;
    register void *x1 __asm__("x1") = stacks[thread] + STACK_BYTES;
    register int *x2 __asm__("x2") = &alive[thread], *x4 __asm__("x4") = &alive[thread];
    __asm__ volatile("svc #0\n"
                     "cbnz x0, 1f\n"
                     "blr %1\n"
                     "1:"
                     : "+r"(x0)
                     : "r"(worker), "r"(x8), "r"(x1), "r"(x2), "r"(x4)
                     : "memory");
}

static int run(int count, char **arguments) {
    (void)count, (void)arguments;
    for (int thread = 0; thread < THREADS; thread++)
        spawn(thread);
    for (int thread = 0; thread < THREADS; thread++)
        for (int id; (id = __atomic_load_n(&alive[thread], __ATOMIC_ACQUIRE));)
            CALL(SYS_futex, (long)&alive[thread], FUTEX_WAIT, id);
    report("total", total);
    report("cores", cores_used);
    return 0;
}
