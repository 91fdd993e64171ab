/* The parts of a Zynq UltraScale+ that a standalone program at EL3 uses. */
#pragma once

#include "board.h"

#define GICD(offset) REGISTER(0xf9010000 + (offset))
#define GICC(offset) REGISTER(0xf9020000 + (offset))
#define UART(offset) REGISTER(0xff000000 + (offset))
#define TTC(offset) REGISTER(0xff110000 + (offset))

#define TTC_INTERRUPT 68

void send_byte(char byte) {
    while (UART(0x2c) & 0x10) {
    }
    UART(0x30) = byte;
}

static inline void start_board(void) {
    UART(0x00) = 0x17;
    WRITE(vbar_el3, vectors);
    WRITE(scr_el3, 0x43e /* interrupts come to EL3 */);
    GICD(0x00) = 1;
    GICC(0x04) = 0xf0;
    GICC(0x00) = 1;
}

static inline void enable_interrupt(unsigned intid) {
    ((volatile uint8_t *)&GICD(0x400))[intid] = 0xa0;
    ((volatile uint8_t *)&GICD(0x800))[intid] = 1;
    GICD(0x100 + intid / 32 * 4) = 1 << intid % 32;
}

/* In cycles of the timer's clock, of which it takes one more. */
static inline void start_ticks(uint32_t interval) {
    enable_interrupt(TTC_INTERRUPT);
    TTC(0x24) = interval;
    TTC(0x60) = 1;
    TTC(0x0c) = 0x12; /* restart, in interval mode */
}

static inline _Noreturn void stop(void) {
    static const uint64_t success[] = {0x20026, 0};
    for (;;) {
        __asm__ volatile("mov x0, #0x18; mov x1, %0; hlt #0xf000" : : "r"(success) : "x0", "x1", "memory");
    }
}
