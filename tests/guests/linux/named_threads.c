/* Threads with names of their own, which are all still running when their process exits. */
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>

enum { THREADS = 8 };

static pthread_barrier_t named;

static void *work(void *unused) {
    prctl(PR_SET_NAME, "worker");
    pthread_barrier_wait(&named);
    for (;;)
        sched_yield();
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_barrier_init(&named, 0, THREADS + 1);
    for (int index = 0; index < THREADS; index++)
        pthread_create(&thread, 0, work, 0);
    pthread_barrier_wait(&named);
}
