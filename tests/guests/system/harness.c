#include "harness.h"

enum { SYS_WRITE0 = 0x04, SYS_EXIT = 0x18, APPLICATION_EXIT = 0x20026 };

struct return_state {
    uint64_t x0, vector;
};

struct return_state enter(uint64_t x0, uint64_t x1, uint64_t sctlr_el3);
extern uint32_t stub[2];

static uint64_t random_state;
static char output[8192];
static unsigned output_length;

// SplitMix64.
uint64_t random64(void) {
    uint64_t z = random_state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

uint64_t below(uint64_t limit) {
    return random64() % limit;
}

bool one_in(uint64_t odds) {
    return below(odds) == 0;
}

uint64_t some_of(uint64_t mask, uint64_t odds) {
    uint64_t chosen = 0;
    for (; mask; mask &= mask - 1) {
        chosen |= one_in(odds) ? mask & -mask : 0;
    }
    return chosen;
}

static void semihost(uint64_t operation, const void *argument) {
    register uint64_t x0 __asm__("x0") = operation;
    register const void *x1 __asm__("x1") = argument;
    __asm__ volatile("hlt #0xf000" : "+r"(x0) : "r"(x1) : "memory");
}

static void flush(void) {
    output[output_length] = 0;
    semihost(SYS_WRITE0, output);
    output_length = 0;
}

void print(const char *text) {
    while (*text) {
        output[output_length++] = *text++;
    }
}

void show(const char *name, uint64_t value) {
    print(" ");
    print(name);
    print("=");
    for (int shift = (63 - __builtin_clzl(value | 1)) & ~3; shift >= 0; shift -= 4) {
        output[output_length++] = "0123456789abcdef"[value >> shift & 15];
    }
}

#define READ_BANKED(name, el) ((el) == 1 ? READ(name##_el1) : (el) == 2 ? READ(name##_el2) : READ(name##_el3))

struct outcome run(struct step step) {
    stub[0] = step.word;
    __asm__ volatile("dsb sy; ic ivau, %0; dsb sy; isb" : : "r"(stub) : "memory");
    WRITE(elr_el3, stub);
    WRITE(spsr_el3, step.pstate | step.el << 2);
    struct return_state state = enter(step.x0, step.x1, step.sctlr_el3);
    unsigned el = state.vector >> 12;
    struct outcome outcome = {
        .vector = state.vector,
        .x0 = state.x0,
        .esr = READ_BANKED(esr, el),
        .elr = READ_BANKED(elr, el),
        .spsr = READ_BANKED(spsr, el),
        .far = READ_BANKED(far, el),
        .hpfar = READ(hpfar_el2),
    };
    outcome.completed = outcome.elr == (uint64_t)&stub[1] && outcome.esr >> 26 == 0x3c;
    return outcome;
}

struct outcome show_and_run(struct step step) {
    show("el", step.el);
    show("pstate", step.pstate);
    show("word", step.word);
    print(" ->");
    return run(step);
}

void show_exception(const struct outcome *outcome) {
    show("vector", outcome->vector);
    show("elr", outcome->elr);
    show("spsr", outcome->spsr);
    bool synchronous = (outcome->vector & 0x180) == 0;
    if (!synchronous) {
        return;
    }
    show("esr", outcome->esr);
    unsigned class = outcome->esr >> 26;
    bool abort = (class & ~5u) == 0x20;
    if (abort || class == 0x22 || (class & ~1u) == 0x34) {
        show("far", outcome->far);
    }
}

void main(void) {
    for (uint64_t number = 0; number < CASES; number++) {
        // Seeded afresh, so that one disagreement does not disturb the cases after it.
        random_state = number;
        random_state = random64();
        show("case", number);
        CASE();
        print("\n");
        if (output_length > sizeof output / 2) {
            flush();
        }
    }
    flush();
    static const uint64_t success[] = {APPLICATION_EXIT, 0};
    semihost(SYS_EXIT, success);
}
