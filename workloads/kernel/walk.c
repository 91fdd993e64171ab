/* A Linux program that walks a table at random and branches on what it finds.
 *   walk [STEPS] */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define ENTRIES (1 << 15)

static uint32_t table[ENTRIES];
static volatile uint64_t odd_entries;

__attribute__((noipa)) static void fill(void) {
    for (uint32_t index = 0; index < ENTRIES; index++) {
        table[index] = rand();
    }
}

__attribute__((noipa)) static void walk(long steps) {
    uint32_t position = 0;
    for (long step = 0; step < steps; step++) {
        position = table[(position + step) % ENTRIES];
        if (position & 1 << 20) {
            odd_entries++;
        }
    }
}

int main(int argc, char **argv) {
    fill();
    walk(argc > 1 ? atol(argv[1]) : 1000000);
    puts("walked");
    return 0;
}
