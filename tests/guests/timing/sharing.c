/* Threads that pass cache lines between them in the way that the argument names. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum { ROUNDS = 5000, SLOTS = 64, CALLS = 500 };

static struct { _Alignas(64) _Atomic long value; } slots[SLOTS];
static _Alignas(64) volatile long neighbours[2];
static pthread_barrier_t start;

static void *false_sharing(void *thread) {
    pthread_barrier_wait(&start);
    for (int round = 0; round < 10 * ROUNDS; round++) {
        neighbours[(long)thread]++;
    }
    return NULL;
}

static void *atomic_add(void *thread) {
    pthread_barrier_wait(&start);
    for (int round = 0; round < ROUNDS; round++) {
        slots[0].value++;
    }
    return thread;
}

static void pass_turns(long thread, int lines) {
    pthread_barrier_wait(&start);
    for (long turn = thread; turn < 2 * ROUNDS; turn += 2) {
        while (atomic_load_explicit(&slots[turn % lines].value, memory_order_acquire) != turn) {
        }
        atomic_store_explicit(&slots[(turn + 1) % lines].value, turn + 1, memory_order_release);
    }
}

static void *hand_over(void *thread) {
    pass_turns((long)thread, 1);
    return NULL;
}

static void *ring(void *thread) {
    pass_turns((long)thread, SLOTS);
    return NULL;
}

/* The threads spend most of their time in the kernel, waiting for the lock. */
static void *readers_and_writers(void *thread) {
    static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    for (int round = 0; round < ROUNDS / 4; round++) {
        round % 8 ? pthread_rwlock_rdlock(&lock) : pthread_rwlock_wrlock(&lock);
        neighbours[0]++;
        pthread_rwlock_unlock(&lock);
        for (int pause = 0; pause < 50; pause++) {
            __asm__ volatile("");
        }
    }
    return thread;
}

__attribute__((noipa)) static void count_down(long left) {
    while (left--) {
        __asm__ volatile("");
    }
}

/* How long it waits depends on how fast the other thread has gone through memory. */
__attribute__((noipa)) static void await_other(void) {
    while (!slots[0].value) {
    }
}

static void *race(void *thread) {
    static volatile char far[16 << 20];
    count_down(3000000);
    for (long offset = 0; thread && offset < (long)sizeof far; offset += 320) {
        far[offset]++;
    }
    if (thread) {
        slots[0].value = 1;
    } else {
        count_down(1000000);
        await_other();
    }
    return NULL;
}

__attribute__((noipa)) static long brief(long value) {
    return 3 * value + 1;
}

/* One thread makes brief calls while the other spins. */
static void *calls(void *thread) {
    pthread_barrier_wait(&start);
    while (thread && !slots[0].value) {
    }
    for (int call = 0; !thread && call < CALLS; call++) {
        for (int pause = 0; pause < 50; pause++) {
            neighbours[0]++;
        }
        neighbours[0] = brief(call);
    }
    slots[0].value = 1;
    return NULL;
}

/* One thread counts while the other is in a system call that takes millions of cycles. */
static void *long_call(void *thread) {
    pthread_barrier_wait(&start);
    if (thread) {
        return mmap(NULL, 32 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    }
    for (volatile int pause = 0; pause < 20000; pause++) {
    }
    count_down(20000);
    return (void *)brief(0);
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void *(*work)(void *);
    } ways[] = {{"false", false_sharing}, {"atomic", atomic_add},   {"hand-over", hand_over},        {"ring", ring},
                {"calls", calls},         {"long-call", long_call}, {"rwlock", readers_and_writers}, {"race", race}};
    pthread_barrier_init(&start, NULL, 2);
    for (unsigned way = 0; count > 1 && way < sizeof ways / sizeof *ways; way++) {
        if (strcmp(arguments[1], ways[way].name) == 0) {
            pthread_t other;
            pthread_create(&other, NULL, ways[way].work, (void *)1);
            ways[way].work(NULL);
            return pthread_join(other, NULL);
        }
    }
    return 2;
}
