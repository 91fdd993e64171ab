/* Macros for the assembler. */
/* clang-format off */

/* Without this, the symbol table names a temporary file, and no two builds match. */
.file __BASE_FILE__

#define STACK_BYTES 0x10000
#define CORES 4

/* Gives a function a section, a type and a size, so that the linker can drop it and a profile can name it. */
.macro function name, section, alignment=6
    .ifb \section
    .section .text.\name, "ax"
    .else
    .section \section, "ax"
    .endif
    .p2align \alignment
    .global \name
    .type \name, %function
\name:
.endm

.macro end_function name
    .size \name, . - \name
.endm

.macro address register, symbol
    adrp \register, \symbol
    add \register, \register, :lo12:\symbol
.endm
