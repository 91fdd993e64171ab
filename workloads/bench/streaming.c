/* Fills, copies and sums buffers larger than L2. The argument is about the millions of instructions. */
#include "runtime.h"

#define WORDS (MIB / sizeof(uint64_t))
#define BUFFERS 8

static UNINITIALISED uint64_t buffers[BUFFERS][WORDS];

PROFILED static void fill(uint64_t *to, uint64_t value) {
    for (size_t word = 0; word < WORDS; word += 2) {
        to[word] = to[word + 1] = value;
    }
}

PROFILED static void copy(uint64_t *restrict to, const uint64_t *restrict from) {
    for (size_t word = 0; word < WORDS; word += 2) {
        to[word] = from[word];
        to[word + 1] = from[word + 1];
    }
}

PROFILED static uint64_t sum(const uint64_t *from) {
    uint64_t total = 0;
    for (size_t word = 0; word < WORDS; word += 2) {
        total += from[word] + from[word + 1];
    }
    return total;
}

int main(void) {
    uint64_t result = 0;
    for (uint64_t rounds = numeric_argument(20); rounds > 0; rounds--) {
        uint64_t *first = buffers[rounds % BUFFERS], *second = buffers[(rounds + BUFFERS / 2) % BUFFERS];
        fill(first, rounds);
        copy(second, first);
        result += sum(second);
    }
    report("result", result);
    return 0;
}
