// Hot loops over more pages than the TLBs hold, with unaligned accesses, in as many threads as it has arguments.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, NEAR_PAGES = 13, FAR_PAGES = 600, ROUNDS = 2000, MAX_THREADS = 4 };

// Each starts a page, and most start with an access.
#define STEP(name, body)                                                                                               \
    static __attribute__((noipa, aligned(PAGE))) uint64_t name(uint64_t *word, uint64_t sum) {                         \
        body;                                                                                                          \
    }

static uint64_t read_at(const uint64_t *word, unsigned offset) {
    uint64_t value;
    memcpy(&value, (const char *)word + offset, sizeof value);
    return value;
}

STEP(load, return *word + sum)
STEP(store, *word = sum; return sum + 1)
STEP(load_pair, return word[1] ^ word[2] ^ sum)
STEP(store_pair, word[7] = word[8] = sum; return sum * 3)
STEP(load_two_lines, return word[7] + word[8] + sum)
STEP(load_byte, return ((uint8_t *)word)[sum % 64] + sum)
STEP(load_anywhere, return read_at(word, sum % 71) + sum)
STEP(store_anywhere, memcpy((char *)word + sum % 67, &sum, 4); return sum + 5)
STEP(reload, *(volatile uint64_t *)word = sum; return *(volatile uint32_t *)word + sum / 3)
STEP(divide, return sum + sum / (*word % 1000 + 1))
STEP(multiply, return sum * (*word | 1))
STEP(choose, return sum & 8 ? sum >> 1 : load(word + 16, sum) + 1)

static uint64_t (*const steps[])(uint64_t *, uint64_t) = {
    load,          store,          load_pair, store_pair, load_two_lines, load_byte,
    load_anywhere, store_anywhere, reload,    divide,     multiply,       choose,
};

static void *work(void *result) {
    char *pages = mmap(NULL, FAR_PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t sum = 1, near = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned step = 0; step < sizeof steps / sizeof *steps; step++) {
            near = near + 1 == NEAR_PAGES ? 0 : near + 1;
            sum = steps[step]((uint64_t *)(pages + near * (PAGE + 256)), sum);
        }
        sum = load((uint64_t *)(pages + round * 7 % FAR_PAGES * PAGE), sum);
        if (round % 700 == 699) {
            mprotect(pages, PAGE, PROT_READ);
            mprotect(pages, PAGE, PROT_READ | PROT_WRITE);
        }
    }
    *(uint64_t *)result = sum;
    return NULL;
}

int main(int count, char **arguments) {
    (void)arguments;
    pthread_t threads[MAX_THREADS];
    uint64_t sums[MAX_THREADS];
    for (int thread = 1; thread < count; thread++)
        pthread_create(&threads[thread], NULL, work, &sums[thread]);
    work(&sums[0]);
    for (int thread = 1; thread < count; thread++)
        pthread_join(threads[thread], NULL);
    printf("%lx\n", sums[count - 1]);
}
