/* Makes one unaligned load. */
#include <stdint.h>

static _Alignas(8) volatile char bytes[16] = {0, 42};

int main(void) {
    uint32_t value;
    __asm__ volatile("ldr %w0, [%1]" : "=r"(value) : "r"(bytes + 1) : "memory");
    return value;
}
