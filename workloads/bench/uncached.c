/* Updates non-cacheable memory, so that every access is a bus transaction.
 * The argument is about the millions of instructions. */
#include "runtime.h"

#define WORDS (MIB / sizeof(uint64_t))

PROFILED static uint64_t running_sum(uint64_t sum) {
    for (size_t word = 0; word < WORDS; word++) {
        sum = (sum ^ word) + (UNCACHED[word] >> 1);
        UNCACHED[word] = sum;
    }
    return sum;
}

int main(void) {
    uint64_t result = 0;
    for (uint64_t rounds = numeric_argument(20); rounds > 0; rounds--) {
        result = running_sum(result);
    }
    report("result", result);
    return 0;
}
