/* Start-up code drops from EL2 to EL1 without saying that EL1 is AArch64. */
#include "runtime.h"

#define HCR_RW (1UL << 31)
#define EL1_MASKED 0x3c5

int main(void) {
    WRITE(hcr_el2, argument_is("mended") ? HCR_RW : 0);
    WRITE(spsr_el2, EL1_MASKED);
    __asm__ volatile("mov x9, sp; msr sp_el1, x9; adr x9, 1f; msr elr_el2, x9; eret; 1:" : : : "x9", "memory");
    return 0;
}
