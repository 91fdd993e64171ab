/* Gives the flash of `virt` each of its commands, and prints the answers. Run it with the MMU off. */
#include <stdint.h>
#include <stdio.h>

#define BANK_BYTES 0x4000000
#define BLOCK_WORDS 0x10000
#define BOTH_CHIPS(command) ((command)*0x10001u)

enum {
    PROGRAM = 0x40,
    ERASE = 0x20,
    CLEAR_STATUS = 0x50,
    SET_UP_LOCK = 0x60,
    READ_STATUS = 0x70,
    READ_IDENTIFIER = 0x90,
    READ_QUERY = 0x98,
    CONFIRM = 0xd0,
    PROGRAM_BUFFER = 0xe8,
    READ_ARRAY = 0xff,
};

static void give(volatile uint32_t *word, uint32_t command) {
    *word = BOTH_CHIPS(command);
}

static void show(const char *label, volatile uint32_t *words, int count) {
    printf("%s:", label);
    for (int index = 0; index < count; index++) {
        printf(" %x", (unsigned)words[index]);
    }
    printf("\n");
}

/* A checkpoint is saved here, with the buffer half full. */
__attribute__((noinline)) void midway(void) {
    __asm__ volatile("");
}

/* Programs a function that returns `value`, and calls it in place. */
static int call_in_flash(volatile uint32_t *code, uint32_t value) {
    give(code, PROGRAM_BUFFER);
    give(code, 2 - 1);
    code[0] = 0x52800000 | value << 5;
    midway();
    code[1] = 0xd65f03c0;
    give(code, CONFIRM);
    give(code, READ_ARRAY);
    __asm__ volatile("dsb sy; ic iallu; dsb sy; isb");
    return ((int (*)(void))code)();
}

static void try_bank(volatile uint32_t *bank) {
    volatile uint32_t *block = bank + BLOCK_WORDS;
    show("empty", block, 2);
    give(bank + 0x55, READ_QUERY);
    show("query", bank + 1, 0x60);
    printf("widths: %x %x %llx\n", *(volatile uint8_t *)(bank + 0x10), *(volatile uint16_t *)(bank + 0x11),
           (unsigned long long)*(volatile uint64_t *)(bank + 0x10));
    give(block, READ_ARRAY);
    give(block, READ_IDENTIFIER);
    show("identifier", block, 4);
    give(block, READ_STATUS);
    show("status", block, 1);
    give(block, CLEAR_STATUS);
    give(block, READ_STATUS);
    show("cleared", block, 1);
    give(block, SET_UP_LOCK);
    give(block, CONFIRM);
    show("unlocked", block, 1);

    give(block + 7, ERASE);
    give(block + 7, CONFIRM);
    show("erasing", block, 1);
    give(block, READ_ARRAY);
    show("first edge", block - 1, 2);
    show("last edge", block + BLOCK_WORDS - 1, 2);

    give(block, PROGRAM);
    block[0] = 0x12345678;
    show("programming", block, 1);
    give(block, PROGRAM);
    ((volatile uint16_t *)block)[3] = 0xabcd;
    block[2] = 0x33;
    show("programmed", block, 3);
    printf("called: %d\n", call_in_flash(block + 64, 42));
    printf("called: %d\n", call_in_flash(block + 128, 2));
}

int main(void) {
    for (volatile uintptr_t base = 0; base <= BANK_BYTES; base += BANK_BYTES) {
        try_bank((volatile uint32_t *)base);
    }
    return 0;
}
