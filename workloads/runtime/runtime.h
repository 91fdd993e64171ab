/* What every workload can use. There is no C library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Keeps a function whole and under its own name, so that it shows in a profile. */
#define PROFILED __attribute__((noipa))
/* For large buffers, which start-up would otherwise spend its time clearing. */
#define UNINITIALISED __attribute__((noinit, aligned(4096)))

#define LINE_BYTES 64
#define KIB 1024
#define MIB (1024 * KIB)

/* 16 MiB of Normal non-cacheable memory. */
#define UNCACHED ((volatile uint64_t *)0x47000000)

#define READ(name)                                                                                                     \
    ({                                                                                                                 \
        uint64_t value_;                                                                                               \
        __asm__ volatile("mrs %0, " #name : "=r"(value_) : : "memory");                                                \
        value_;                                                                                                        \
    })
#define WRITE(name, value) __asm__ volatile("msr " #name ", %0; isb" : : "r"((uint64_t)(value)) : "memory")

static inline unsigned current_el(void) {
    return READ(currentel) >> 2;
}

/* Marsaglia's xorshift. The state must not be 0. */
static inline uint64_t next_random(uint64_t *state) {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    return *state ^= *state << 17;
}

/* Turns on the MMU and caches for this exception level and all below it. Start-up has called it. */
void enable_mmu(void);

void print(const char *text);
/* Prints "label: value" on a line. */
void report(const char *label, uint64_t value);

/* The last word on the command line as a decimal number, or `fallback` if it is not one. */
uint64_t numeric_argument(uint64_t fallback);
/* Whether the last word on the command line is `word`. */
bool argument_is(const char *word);

_Noreturn void exit(int status);
