/* Calls `measured` in the state that the argument names, long after the start and after any earlier call. */
#include <string.h>

#define SEPARATE __attribute__((noipa))

enum { LINE = 64, SMALL = 16 << 10, MEDIUM = 192 << 10, LARGE = 4 << 20 };

static _Alignas(4096) unsigned char data[MEDIUM], other[LARGE];
static volatile long sink;

/* About so many million instructions that touch no memory. */
SEPARATE static void wait(long millions) {
    for (long left = millions * 500000; left > 0; left--) {
        __asm__ volatile("");
    }
}

/* A short pattern of branches, which can be learnt, over every line. */
SEPARATE static long visit(const volatile unsigned char *bytes, long length) {
    long sum = 0;
    for (long offset = 0; offset < length; offset += LINE / 4) {
        if (offset % 48 == 0) {
            sink = sum;
        }
        sum += bytes[offset];
    }
    return sum;
}

SEPARATE static long measured(long length) {
    return visit(data, length) + 1;
}

static void flush(long length) {
    for (long offset = 0; offset < length; offset += LINE) {
        __asm__ volatile("dc civac, %0" : : "r"(data + offset) : "memory");
    }
}

/* So short that one line more or less in L1 would show. */
SEPARATE static long glance(void) {
    long sum = 0;
    for (long line = 0; line < 8; line++) {
        sum += ((volatile unsigned char *)data)[line * 41 * LINE];
    }
    return sum;
}

int main(int count, char **arguments) {
    const char *state = count > 1 ? arguments[1] : "";
    long length = strcmp(state, "l1") == 0 || strcmp(state, "copied") == 0 ? SMALL : MEDIUM;
    memset(data, 1, sizeof data);
    memset(other, 1, sizeof other);
    wait(4);
    for (int call = 0; call < 2; call++) {
        for (int pass = 0; pass < 4; pass++) {
            visit(data, length);
        }
        if (strcmp(state, "evicted") == 0) {
            visit(other, LARGE / 4);
        } else if (strcmp(state, "flushed") == 0) {
            flush(length);
        } else if (strcmp(state, "streamed-past") == 0) {
            memset(other, 2, sizeof other);
        } else if (strcmp(state, "copied") == 0) {
            visit(other, LARGE / 4);
            flush(length);
            memcpy(data, other + LARGE / 2, length);
            for (int pass = 0; pass < 50; pass++) {
                visit(other, SMALL);
            }
        } else if (strcmp(state, "streamed") == 0) {
            flush(length);
            memcpy(data, other + LARGE / 2, length);
        } else if (strcmp(state, "beside-a-loop") == 0) {
            for (int pass = 0; pass < 40; pass++) {
                visit(other, 3 * SMALL);
            }
        }
        sink = measured(length);
        wait(2);
        /* Random replacement leaves some of its lines in L1, and not others. */
        visit(data, 2 * SMALL);
        memcpy(other + LARGE / 2, other, SMALL / 2);
        visit(other, SMALL);
        sink = call ? glance() : 0;
        wait(2);
    }
    return 0;
}
