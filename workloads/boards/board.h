/* What the programs for the real boards share. Each defines send_byte, main and handle_interrupt. */
#pragma once

#include "runtime.h"

#define REGISTER(address) (*(volatile uint32_t *)(uint64_t)(address))

/* An interrupted program's state. */
struct frame {
    uint64_t x[31];
    uint64_t pc;
    uint64_t pstate;
} __attribute__((aligned(16)));

extern const char vectors[];
/* Calls secondary_main. */
extern const char secondary_start[];

void send_byte(char byte);

static inline void say(const char *text) {
    while (*text) {
        send_byte(*text++);
    }
}

/* Prints "label: 0xvalue" on a line. */
static inline void show(const char *label, uint64_t value) {
    say(label);
    say(": 0x");
    for (int shift = (63 - __builtin_clzl(value | 1)) & ~3; shift >= 0; shift -= 4) {
        send_byte("0123456789abcdef"[value >> shift & 0xf]);
    }
    say("\n");
}

static inline void mask_interrupts(void) {
    __asm__ volatile("msr daifset, #2" : : : "memory");
}

static inline void unmask_interrupts(void) {
    __asm__ volatile("msr daifclr, #2; isb" : : : "memory");
}

/* Interrupts are masked before and after, so that none is lost between the test and the sleep. */
static inline void sleep_until_set(volatile unsigned *flag) {
    while (!*flag) {
        __asm__ volatile("wfi");
        unmask_interrupts();
        mask_interrupts();
    }
}
