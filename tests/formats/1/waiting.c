/* The program of waiting.checkpoint, which was saved in `halfway`. All that it prints after that depends on state
   that Linux was keeping for it then. The folder had waiting.txt in it, with 4096 dots and then "second page". */
#include "../../../workloads/linux/linux.h"
#include <asm/unistd.h>

enum { STACK_BYTES = 2048, PAGE = 4096, HUGE_PAGE = 2 << 20, MILLISECOND = 1000000 };
enum { SIGUSR1 = 10, SIGSEGV = 11, SIGUSR2 = 12, SIGALRM = 14, SIGRT = 40 };
enum { FUTEX_LOCK_PI = 6, FUTEX_UNLOCK_PI = 7, AT_FDCWD = -100, SIG_BLOCK = 0, SIG_UNBLOCK = 1 };
enum { FIRST, SECOND, TIMED, LOCKER, READER, POLLER, SLEEPER, SPINNER, THREADS };

static _Alignas(16) char stacks[THREADS][STACK_BYTES], signal_stack[8 * PAGE];
static int alive[THREADS], gate, never, lock, woken, go, pipe_ends[2], empty_pipe[2], sockets[2];
static long results[THREADS], epoll;
static volatile long signal_values[64], on_signal_stack;
static char *guarded;

static long now(void) {
    long time[2];
    CALL(__NR_clock_gettime, 1, (long)time);
    return time[0] * 1000 * MILLISECOND + time[1];
}

static void nap(long milliseconds) {
    CALL(__NR_nanosleep, (long)(long[2]){0, milliseconds * MILLISECOND});
}

static long behave(int thread) {
    long word = 0, event[2], start = now();
    switch (thread) {
    case FIRST:
    case SECOND:
        CALL(__NR_futex, (long)&gate, FUTEX_WAIT, 0);
        return __atomic_add_fetch(&woken, 1, __ATOMIC_RELAXED);
    case TIMED:
        return -CALL(__NR_futex, (long)&never, FUTEX_WAIT, 0, (long)(long[2]){0, 200 * MILLISECOND});
    case LOCKER:
        return CALL(__NR_futex, (long)&lock, FUTEX_LOCK_PI) == 0 && (lock & 0xffffff) == CALL(__NR_gettid);
    case READER:
        CALL(__NR_read, empty_pipe[0], (long)&word, sizeof word);
        return word;
    case POLLER:
        CALL(__NR_epoll_pwait, epoll, (long)event, 1, -1);
        return event[1];
    case SLEEPER:
        nap(300);
        return (now() - start) / (100 * MILLISECOND);
    default:
        __asm__ volatile("fmov d20, %0; msr tpidr_el0, %1" ::"r"(7000L), "r"(77L));
        while (!__atomic_load_n(&go, __ATOMIC_RELAXED))
            CALL(__NR_getpid);
        __asm__ volatile("fmov %0, d20; mrs %1, tpidr_el0" : "=r"(word), "=r"(start));
        return word + start;
    }
}

static void worker(int thread) {
    results[thread] = behave(thread);
    CALL(__NR_exit, 0);
}

static void spawn(int thread) {
    const long flags = 0x350f00;
    register long x8 __asm__("x8") = __NR_clone, x0 __asm__("x0") = flags;
    register void *x1 __asm__("x1") = stacks[thread] + STACK_BYTES;
    register int *x2 __asm__("x2") = &alive[thread], *x4 __asm__("x4") = &alive[thread];
    __asm__ volatile("svc #0; cbnz x0, 1f; mov w0, %w2; blr %1; 1:"
                     : "+&r"(x0)
                     : "r"(worker), "r"(thread), "r"(x8), "r"(x1), "r"(x2), "r"(x4)
                     : "memory");
}

static void join(const char *name, int thread) {
    for (int id; (id = __atomic_load_n(&alive[thread], __ATOMIC_ACQUIRE));)
        CALL(__NR_futex, (long)&alive[thread], FUTEX_WAIT, id);
    report(name, results[thread]);
}

static void handler(int signal, int *information) {
    char *here = __builtin_frame_address(0);
    on_signal_stack = here >= signal_stack && here < signal_stack + sizeof signal_stack;
    signal_values[signal] = signal == SIGRT || signal == SIGUSR2 ? information[6] : 1;
    if (signal == SIGSEGV)
        CALL(__NR_mprotect, (long)guarded, PAGE, 3);
}

static void show(const char *name, long descriptor) {
    char text[16] = {0};
    CALL(__NR_read, descriptor, (long)text, sizeof text - 1);
    print(name), print(text), print("\n");
}

static __attribute__((noipa)) void halfway(void) {
    __asm__ volatile("");
}

static int run(int count, char **arguments) {
    (void)count, (void)arguments;
    long action[4] = {(long)handler, 0x08000004}, held = 1L << (SIGUSR1 - 1) | 1L << (SIGRT - 1);
    long timers = 1L << (SIGALRM - 1) | 1L << (SIGUSR2 - 1), word = 4242, limits[2] = {100, 200};
    static const int signals[] = {SIGUSR1, SIGSEGV, SIGUSR2, SIGALRM, SIGRT};
    static int information[32] = {SIGRT, 0, -1, [6] = 31}, notice[16] = {32, 0, SIGUSR2}, timer;
    for (int index = 0; index < 5; index++)
        CALL(__NR_rt_sigaction, signals[index], (long)action, 0, 8);
    CALL(__NR_sigaltstack, (long)(long[3]){(long)signal_stack, 0, sizeof signal_stack});
    CALL(__NR_rt_sigprocmask, SIG_BLOCK, (long)&(long){held | timers}, 0, 8);
    CALL(__NR_tkill, CALL(__NR_gettid), SIGUSR1);
    CALL(__NR_rt_sigqueueinfo, CALL(__NR_getpid), SIGRT, (long)information);
    CALL(__NR_prctl, 15, (long)"renamed");
    CALL(__NR_umask, 027);
    CALL(__NR_prlimit64, 0, 4, (long)limits);

    long file = CALL(__NR_openat, AT_FDCWD, (long)"waiting.txt", 2), folder = CALL(__NR_openat, AT_FDCWD, (long)".");
    CALL(__NR_lseek, file, PAGE + 7);
    char *copied = (char *)CALL(__NR_mmap, 0, 2 * PAGE, 3, 2, file),
         *shared = (char *)CALL(__NR_mmap, 0, PAGE, 3, 1, file);
    copied[0] = 'c', shared[1] = 's';
    char *large = (char *)CALL(__NR_mmap, 0, 2 * HUGE_PAGE, 3, 0x22, -1), *heap = (char *)CALL(__NR_brk, 0);
    CALL(__NR_madvise, (long)large, 2 * HUGE_PAGE, 14);
    CALL(__NR_brk, (long)heap + PAGE);
    guarded = (char *)CALL(__NR_mmap, 0, PAGE, 3, 0x22, -1);
    large[HUGE_PAGE] = 51, heap[0] = 52, guarded[0] = 53;
    CALL(__NR_mprotect, (long)guarded, PAGE, 0);

    CALL(__NR_pipe2, (long)pipe_ends);
    CALL(__NR_pipe2, (long)empty_pipe);
    CALL(__NR_socketpair, 1, 1, 0, (long)sockets);
    CALL(__NR_write, pipe_ends[1], (long)"in a pipe", 9);
    CALL(__NR_write, sockets[1], (long)"in a socket", 11);
    long counter = CALL(__NR_eventfd2, 5), bell = CALL(__NR_eventfd2, 0), timer_file = CALL(__NR_timerfd_create, 1);
    epoll = CALL(__NR_epoll_create1, 0);
    CALL(__NR_epoll_ctl, epoll, 1, bell, (long)(long[2]){1, 99});
    CALL(__NR_setitimer, 0, (long)(long[4]){0, 0, 0, 150000});
    CALL(__NR_timer_create, 1, (long)notice, (long)&timer);
    CALL(__NR_timer_settime, timer, 0, (long)(long[4]){0, 0, 0, 160 * MILLISECOND});
    CALL(__NR_timerfd_settime, timer_file, 0, (long)(long[4]){0, 0, 0, 170 * MILLISECOND});

    CALL(__NR_futex, (long)&lock, FUTEX_LOCK_PI);
    for (int thread = 0; thread < THREADS; thread++)
        spawn(thread), nap(1);
    halfway();

    __atomic_store_n(&go, 1, __ATOMIC_RELAXED);
    join("registers", SPINNER);
    CALL(__NR_rt_sigprocmask, SIG_UNBLOCK, (long)&(long){held | timers}, 0, 8);
    report("pending", signal_values[SIGUSR1]);
    report("queued", signal_values[SIGRT]);
    report("signal stack", on_signal_stack);
    report("early timers", signal_values[SIGALRM] + signal_values[SIGUSR2]);
    CALL(__NR_futex, (long)&gate, FUTEX_WAKE, 1);
    join("first waiter", FIRST);
    CALL(__NR_futex, (long)&gate, FUTEX_WAKE, 1);
    join("second waiter", SECOND);
    CALL(__NR_futex, (long)&lock, FUTEX_UNLOCK_PI);
    join("lock inherited", LOCKER);
    CALL(__NR_write, empty_pipe[1], (long)&word, sizeof word);
    join("reader", READER);
    CALL(__NR_write, bell, (long)&word, sizeof word);
    join("poller", POLLER);
    join("timed out", TIMED);
    join("tenths slept", SLEEPER);
    report("alarm", signal_values[SIGALRM]);
    report("timer", signal_values[SIGUSR2]);
    CALL(__NR_read, timer_file, (long)&word, sizeof word);
    report("timerfd", word);
    CALL(__NR_read, counter, (long)&word, sizeof word);
    report("eventfd", word);
    show("bytes ", pipe_ends[0]);
    show("bytes ", sockets[0]);
    show("rest of file ", file);
    show("file in folder ", CALL(__NR_openat, folder, (long)"waiting.txt"));
    print("private mapping "), print((char[]){copied[0], copied[PAGE], '\n', 0});
    shared[2] = 't';
    CALL(__NR_lseek, file, 0);
    show("shared mapping ", file);
    report("large mapping", large[HUGE_PAGE]);
    report("heap", heap[0]);
    report("guarded", *(volatile char *)guarded);
    report("fault", signal_values[SIGSEGV]);
    char name[16];
    CALL(__NR_prctl, 16, (long)name);
    print(name), print("\n");
    report("umask", CALL(__NR_umask, 0));
    limits[0] = 0;
    CALL(__NR_prlimit64, 0, 4, 0, (long)limits);
    report("limit", limits[0]);
    return 7;
}
