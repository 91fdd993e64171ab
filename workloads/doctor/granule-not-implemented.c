/* TG1 is given TG0's code for 64 KiB, which there means 16 KiB. */
#include "runtime.h"

#define EPD1 (1UL << 23)
#define T1SZ(bits) ((64UL - (bits)) << 16)
#define TG1(code) ((uint64_t)(code) << 30)

int main(void) {
    uint64_t lower = READ(tcr_el1) & ~(EPD1 | TG1(3));
    WRITE(tcr_el1, lower | T1SZ(32) | TG1(argument_is("mended") ? 3 : 1));
    return 0;
}
