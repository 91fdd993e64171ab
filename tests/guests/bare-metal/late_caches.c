/* Turns its caches on only after .bss has been cleared, and then runs most of its instructions. */
static const unsigned long blocks[4] __attribute__((aligned(4096))) = {0x401, 0x40000705};
static volatile char buffer[16 << 10];

int main(void) {
    __asm__ volatile("msr mair_el1, %0; msr tcr_el1, %1; msr ttbr0_el1, %2; isb; msr sctlr_el1, %3; isb"
                     :
                     : "r"(0xff00UL), "r"(0x80803520UL), "r"(blocks), "r"(0x30d51805UL));
    for (unsigned index = 0; index < 4 * sizeof buffer; index++) {
        buffer[index % sizeof buffer]++;
    }
    return 0;
}
