/* Two tasks on a Zynq UltraScale+ that a timer switches every 100 us, as a small RTOS would.
 * One of them masks interrupts now and then, which shows in the worst latency.
 * On the board in fpga.yaml, the programmable logic interrupts too. */
#include "zynqmp.h"

#define FPGA_INTERRUPT 121
#define FPGA_SAMPLE REGISTER(0xa0000000)
#define FPGA_ACKNOWLEDGE REGISTER(0xa0000004)
#define TICKS 40

static volatile uint64_t ticks, samples, progress[2];
static struct frame *waiting;

/* Exactly twice `turns` instructions. */
static inline void spin(uint64_t turns) {
    __asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc");
}

PROFILED static void critical_section(void) {
    mask_interrupts();
    spin(5000);
    unmask_interrupts();
}

PROFILED static _Noreturn void first_task(void) {
    while (ticks < TICKS) {
        spin(2000);
        critical_section();
        progress[0]++;
    }
    mask_interrupts();
    show("both tasks ran", progress[0] && progress[1]);
    show("sum of samples", samples);
    stop();
}

PROFILED static _Noreturn void second_task(void) {
    for (;;) {
        spin(1000);
        progress[1]++;
    }
}

struct frame *handle_interrupt(struct frame *interrupted) {
    struct frame *next = interrupted;
    uint32_t acknowledged = GICC(0x0c);
    if (acknowledged == TTC_INTERRUPT && TTC(0x54)) {
        ticks++;
        next = waiting;
        waiting = interrupted;
    } else if (acknowledged == FPGA_INTERRUPT) {
        samples += FPGA_SAMPLE;
        FPGA_ACKNOWLEDGE = 1;
    }
    GICC(0x10) = acknowledged;
    return next;
}

/* The first GiB is cached RAM, and the last two are devices. */
static void map_memory(void) {
    static const uint64_t blocks[4] __attribute__((aligned(64))) = {0x745, 0, 0x40000080000441, 0x400000c0000441};
    WRITE(mair_el3, 0xff00);
    WRITE(tcr_el3, 0x80803520);
    WRITE(ttbr0_el3, blocks);
    WRITE(sctlr_el3, READ(sctlr_el3) | 0x1005);
}

int main(void) {
    static struct frame second_stack[16];
    map_memory();
    start_board();
    waiting = &second_stack[15];
    waiting->pc = (uint64_t)second_task;
    waiting->pstate = 0xd; /* EL3 on its own stack, nothing masked */
    enable_interrupt(FPGA_INTERRUPT);
    start_ticks(9999);
    unmask_interrupts();
    first_task();
}
