/* Just enough to write a Linux program with no C library. Include it once and define `run`. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum {
    SYS_openat = 56,
    SYS_read = 63,
    SYS_write = 64,
    SYS_exit = 93,
    SYS_exit_group = 94,
    SYS_futex = 98,
    SYS_nanosleep = 101,
    SYS_setitimer = 103,
    SYS_clock_gettime = 113,
    SYS_sigaltstack = 132,
    SYS_rt_sigaction = 134,
    SYS_getcpu = 168,
    SYS_clone = 220,
    SYS_mmap = 222,
    SYS_mprotect = 226,
    SYS_madvise = 233,
    SYS_getrandom = 278,
};

enum { FUTEX_WAIT, FUTEX_WAKE };

/* Missing arguments are zero. */
#define CALL(number, ...) system_call(number, (long[6]){__VA_ARGS__})

static inline long system_call(long number, const long arguments[6]) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = arguments[0], x1 __asm__("x1") = arguments[1];
    register long x2 __asm__("x2") = arguments[2], x3 __asm__("x3") = arguments[3];
    register long x4 __asm__("x4") = arguments[4], x5 __asm__("x5") = arguments[5];
    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}

static inline void print(const char *text) {
    long length = 0;
    while (text[length])
        length++;
    CALL(SYS_write, 1, (long)text, length);
}

static inline void report(const char *name, uint64_t value) {
    char digits[24], *first = digits + sizeof digits - 2;
    first[0] = '\n';
    first[1] = 0;
    do
        *--first = (char)('0' + value % 10);
    while (value /= 10);
    *--first = ' ';
    print(name);
    print(first);
}

static inline int same(const char *a, const char *b) {
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

static int run(int count, char **arguments);

__attribute__((used)) static void start(long *stack) {
    CALL(SYS_exit_group, run((int)stack[0], (char **)stack + 1));
}

__asm__(".text\n"
        ".global _start\n"
        "_start: mov x0, sp\n"
        "        bl start\n");
