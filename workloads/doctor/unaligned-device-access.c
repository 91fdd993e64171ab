/* With the MMU off all data is Device memory, where an unaligned load faults. QEMU 7.2 lets it pass. */
#include "runtime.h"

struct header {
    uint8_t kind;
    uint32_t length;
} __attribute__((packed, aligned(4)));

PROFILED static uint32_t length_of(const struct header *header) {
    return sizeof *header + header->length;
}

int main(void) {
    static const struct header header = {1, 1500};
    if (argument_is("mended")) {
        enable_mmu();
    }
    report("length", length_of(&header));
    return 0;
}
