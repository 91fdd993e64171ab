/* An allocator trusts that the RAM above the program starts as zeros. Copying such RAM is no mistake. */
#include "runtime.h"

struct heap {
    uint64_t used;
    uint64_t spare[8];
};
#define HEAP ((volatile struct heap *)0x46000000)

PROFILED static uint64_t allocate(uint64_t bytes) {
    return HEAP->used += bytes;
}

int main(void) {
    HEAP->spare[7] = HEAP->spare[4];
    if (argument_is("mended")) {
        HEAP->used = 0;
    }
    report("used", allocate(16));
    return 0;
}
