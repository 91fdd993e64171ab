/* A function is patched and its data cache line cleaned, but the instruction cache is not told. */
#include "coherence.h"

#define MOVE_TO_W0(value) (0x52800000 | (value) << 5)
#define RETURN 0xd65f03c0

static volatile uint32_t code[2] LINE_ALIGNED;

static void invalidate_code(void) {
    __asm__ volatile("ic ivau, %0; dsb ish; isb" : : "r"(code) : "memory");
}

int main(void) {
    int (*function)(void) = alias_of(code, CACHED_ALIAS);
    code[0] = MOVE_TO_W0(1);
    code[1] = RETURN;
    DC(cvau, code);
    invalidate_code();
    report("before", function());
    code[0] = MOVE_TO_W0(2);
    DC(cvau, code);
    if (argument_is("mended")) {
        invalidate_code();
    }
    report("after", function());
    return 0;
}
