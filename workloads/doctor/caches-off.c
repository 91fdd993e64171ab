/* Start-up leaves the MMU and the caches off, so every fetch and every load goes to memory. */
#include "runtime.h"

static volatile uint64_t table[256];

int main(void) {
    if (argument_is("mended")) {
        enable_mmu();
    }
    uint64_t sum = 0;
    for (int index = 0; index < 10000; index++) {
        sum += table[index % 256] + 1;
    }
    report("sum", sum);
    return 0;
}
