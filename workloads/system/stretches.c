/* Stretches whose instructions can be counted by eye. */
#include "runtime.h"

/* Takes 2 * count + 1 instructions. */
void spin(uint64_t count);
/* Takes 6 * depth + 2, calling itself. */
void recurse(uint64_t depth);
/* Has 3 instructions from `first_label` to `second_label`, and 5 from its first marker to its second. */
void labelled(void);

__asm__(".text\n"
        ".type spin, %function\n"
        "spin: subs x0, x0, #1; b.ne spin; ret\n"
        ".size spin, . - spin\n"
        ".type recurse, %function\n"
        "recurse: cbz x0, 1f; str x30, [sp, #-16]!; sub x0, x0, #1; bl recurse; ldr x30, [sp], #16; 1: ret\n"
        ".size recurse, . - recurse\n"
        "labelled: nop; nop\n"
        "first_label: nop; nop; nop\n"
        "second_label: nop; hint #126; nop; nop; nop; nop; hint #127; ret\n");

volatile uint64_t rounds;

int main(void) {
    for (rounds = 0; rounds < 3; rounds++) {
        spin(100);
        recurse(10);
        labelled();
    }
    print("done\n");
    return 0;
}
