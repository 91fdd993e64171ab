// Four threads that share nothing: each sorts and hashes numbers of its own.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, NUMBERS = 4096 };

static long rounds;

static int compare(const void *first, const void *second) {
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    return (a > b) - (a < b);
}

static void *work(void *seed) {
    uint32_t numbers[NUMBERS];
    uintptr_t hash = (uintptr_t)seed;
    for (long round = 0; round < rounds; round++) {
        for (int place = 0; place < NUMBERS; place++) {
            hash = hash * 6364136223846793005u + 1442695040888963407u;
            numbers[place] = hash >> 32;
        }
        qsort(numbers, NUMBERS, sizeof *numbers, compare);
        hash ^= numbers[round % NUMBERS];
    }
    return (void *)hash;
}

int main(int count, char **arguments) {
    rounds = count > 1 ? atol(arguments[1]) : 1;
    pthread_t threads[THREADS];
    for (uintptr_t thread = 0; thread < THREADS; thread++)
        pthread_create(&threads[thread], NULL, work, (void *)thread);
    for (int thread = 0; thread < THREADS; thread++) {
        void *hash;
        pthread_join(threads[thread], &hash);
        printf("%p\n", hash);
    }
}
