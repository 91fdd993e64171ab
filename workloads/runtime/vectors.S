/* The parts of system.c that C cannot express. */
#include "assembly.h"

.macro pairs operation, first, second, rest:vararg
    \operation \first, \second, [sp, #frame_offset]
    .set frame_offset, frame_offset + 16
    .ifnb \rest
    pairs \operation, \rest
    .endif
.endm

.macro caller_saved operation
    .set frame_offset, 0
    pairs \operation, x0, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14, x15, x16, x17, x18, x30
.endm

.macro callee_saved operation
    .set frame_offset, 0
    pairs \operation, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, x30
.endm

.macro handler name, c_function
function \name
    sub sp, sp, #160
    caller_saved stp
    bl \c_function
    caller_saved ldp
    add sp, sp, #160
    eret
end_function \name
.endm

function vectors, , 11
    .rept 4
    .irp entry, synchronous_entry, interrupt_entry, interrupt_entry, synchronous_entry
    .p2align 7
    b \entry
    .endr
    .endr
end_function vectors

handler synchronous_entry, handle_synchronous
handler interrupt_entry, handle_interrupt

/* void leave(void (*way_out)(void)): calls way_out, and returns when someone calls come_back. */
function leave
    sub sp, sp, #96
    callee_saved stp
    address x1, left_at
    mov x2, sp
    str x2, [x1]
    blr x0
end_function leave

function come_back
    address x1, left_at
    ldr x2, [x1]
    mov sp, x2
    callee_saved ldp
    add sp, sp, #96
    ret
end_function come_back

/* Where PSCI starts a core, with the function to call in x0. The stack's top is left to the sleeper, if any. */
function warm_start
    mov x19, x0
    bl prepare_core
    sub sp, sp, #STACK_BYTES / 2
    bl enable_mmu
    blr x19
1:  wfi
    b 1b
end_function warm_start

    .section .bss.left_at, "aw", %nobits
    .p2align 3
left_at:
    .skip 8
