/* A JIT compiler writes a function and calls it. Unless it is `mended`, it does not tell the caches first. */
#include "linux.h"

enum { READ_WRITE_EXECUTE = 7, PRIVATE_ANONYMOUS = 0x22 };

static int run(int count, char **arguments) {
    volatile uint32_t *code = (uint32_t *)CALL(SYS_mmap, 0, 4096, READ_WRITE_EXECUTE, PRIVATE_ANONYMOUS, -1);
    code[0] = 0x52800540; /* mov w0, #42 */
    code[1] = 0xd65f03c0; /* ret */
    if (count > 1 && same(arguments[1], "mended"))
        __asm__ volatile("dc cvau, %0; dsb ish; ic ivau, %0; dsb ish; isb" : : "r"(code) : "memory");
    report("result", ((unsigned (*)(void))code)());
    return 0;
}
