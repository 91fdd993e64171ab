/* Start-up and interrupt entry for the real boards. The MMU stays off. */
#include "assembly.h"

function _start, .text.start
    address x0, bss_start
    address x1, bss_end
1:  cmp x0, x1
    b.hs 2f
    stp xzr, xzr, [x0], #16
    b 1b
2:  address x1, main
    b call_on_own_stack
end_function _start

function secondary_start, , 2
    address x1, secondary_main
    b call_on_own_stack
end_function secondary_start

/* Calls x1, and sleeps if that returns. */
function call_on_own_stack, , 2
    mrs x9, mpidr_el1
    and x9, x9, #CORES - 1
    add x9, x9, #1
    address x10, stack
    add x10, x10, x9, lsl #16
    mov sp, x10
    blr x1
1:  wfi
    b 1b
end_function call_on_own_stack

/* Only an IRQ on the level's own stack is expected. */
function vectors, , 11
    .skip 0x280
    b interrupt_entry
    .skip 0x800 - 0x284
end_function vectors

.macro all_registers operation
    .set offset, 0
    .irp pair, "x0, x1", "x2, x3", "x4, x5", "x6, x7", "x8, x9", "x10, x11", "x12, x13", "x14, x15", \
        "x16, x17", "x18, x19", "x20, x21", "x22, x23", "x24, x25", "x26, x27", "x28, x29"
    \operation \pair, [sp, #offset]
    .set offset, offset + 16
    .endr
.endm

/* Saves a struct frame, and resumes whichever one the handler returns. */
function interrupt_entry
    sub sp, sp, #272
    all_registers stp
    mrs x0, ELR
    mrs x1, SPSR
    stp x30, x0, [sp, #240]
    str x1, [sp, #256]
    mov x0, sp
    bl handle_interrupt
    mov sp, x0
    ldp x30, x0, [sp, #240]
    ldr x1, [sp, #256]
    msr ELR, x0
    msr SPSR, x1
    all_registers ldp
    add sp, sp, #272
    eret
end_function interrupt_entry

    .section .noinit.stack, "aw", %nobits
    .p2align 6
    .type stack, %object
stack:
    .skip STACK_BYTES * CORES
    .size stack, . - stack
