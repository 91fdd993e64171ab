/* The outside world: output over the PL011, and the command line and exit status by semihosting. */
#include "runtime.h"

#define UART_DATA (*(volatile uint32_t *)0x09000000)
#define UART_FLAGS (*(volatile uint32_t *)0x09000018)
#define TRANSMIT_FULL (1 << 5)

#define SYS_GET_CMDLINE 0x15
#define SYS_EXIT 0x18
#define APPLICATION_EXIT 0x20026

void print(const char *text) {
    for (; *text; text++) {
        while (UART_FLAGS & TRANSMIT_FULL) {
        }
        UART_DATA = *text;
    }
}

void report(const char *label, uint64_t value) {
    char digits[21];
    char *first = &digits[sizeof digits - 1];
    *first = 0;
    do {
        *--first = '0' + value % 10;
        value /= 10;
    } while (value);
    print(label);
    print(": ");
    print(first);
    print("\n");
}

static uint64_t semihost(uint64_t operation, uint64_t *block) {
    register uint64_t x0 __asm__("x0") = operation;
    register uint64_t *x1 __asm__("x1") = block;
    __asm__ volatile("hlt #0xf000" : "+r"(x0) : "r"(x1) : "memory");
    return x0;
}

/* Searches from the end, so that the length of the program's path changes no count. */
static const char *last_word(void) {
    static UNINITIALISED char line[4096];
    uint64_t block[] = {(uint64_t)line, sizeof line};
    if (semihost(SYS_GET_CMDLINE, block) != 0) {
        return "";
    }
    const char *word = line + block[1];
    while (word > line && word[-1] != ' ' && word[-1] != '.') {
        word--;
    }
    return word;
}

uint64_t numeric_argument(uint64_t fallback) {
    uint64_t number = 0;
    const char *digit = last_word();
    do {
        if (*digit < '0' || *digit > '9') {
            return fallback;
        }
        number = number * 10 + (*digit - '0');
    } while (*++digit);
    return number;
}

bool argument_is(const char *word) {
    const char *argument = last_word();
    while (*word && *word == *argument) {
        word++;
        argument++;
    }
    return *word == *argument;
}

void exit(int status) {
    uint64_t block[] = {APPLICATION_EXIT, status};
    for (;;) {
        semihost(SYS_EXIT, block);
    }
}
