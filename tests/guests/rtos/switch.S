/* The three ways in which the kernels of kernel.h go from one task to the next. */
#include "assembly.h"

#ifdef ZEPHYR
#define switch_stacks z_arm64_context_switch
#endif

.macro pairs operation, first, second, rest:vararg
    \operation \first, \second, [sp, #offset]
    .set offset, offset + 16
    .ifnb \rest
    pairs \operation, \rest
    .endif
.endm

.macro every_register operation
    .set offset, 16
    pairs \operation, x0, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14, x15, x16, x17, x18, x19
    pairs \operation, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, x30, xzr
.endm

.macro callee_saved operation
    .set offset, 0
    pairs \operation, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, x30
.endm

.macro save_frame
    sub sp, sp, #272
    every_register stp
    mrs x0, elr_el1
    mrs x1, spsr_el1
    stp x0, x1, [sp]
.endm

.macro return_to_frame
    ldp x0, x1, [sp]
    msr elr_el1, x0
    msr spsr_el1, x1
    every_register ldp
    add sp, sp, #272
    eret
.endm

function task_vectors, , 11
    .skip 0x200
    b on_call
    .p2align 7
    b on_tick
end_function task_vectors

#if defined FREERTOS

/* Every switch is made in an exception, and ends with `eret`. */
.macro switch_in_handler
    mov x0, sp
    bl schedule
    mov sp, x0
    stlr wzr, [x1]
    return_to_frame
.endm

function on_call
    save_frame
    switch_in_handler
end_function on_call

function on_tick
    save_frame
    bl tick
    switch_in_handler
end_function on_tick

function resume
    mov sp, x0
    return_to_frame
end_function resume

#elif defined THREADX

/* Tasks leave for a loop that runs as none. One that has left by a call has a zero on top of its stack. */
.macro leave_for_loop
    mov x0, sp
    mrs x1, tpidr_el1
    mov sp, x1
    bl leave_task
.endm

function _tx_thread_system_return
    sub sp, sp, #96
    callee_saved stp
    stp xzr, xzr, [sp, #-16]!
    leave_for_loop
    b _tx_thread_schedule
end_function _tx_thread_system_return

function _tx_thread_schedule
1:  msr daifclr, #2
    msr daifset, #2
    bl schedule
    cbnz x0, 2f
    wfi
    b 1b
2:  mov sp, x0
    ldr x0, [sp]
    cbz x0, 3f
    return_to_frame
3:  add sp, sp, #16
    callee_saved ldp
    add sp, sp, #96
    ret
end_function _tx_thread_schedule

function on_tick
on_call:
    save_frame
    bl tick
    tbnz w0, #0, 1f
    return_to_frame
1:  leave_for_loop
    adr x0, _tx_thread_schedule
    mov x1, #0x3c5
    msr elr_el1, x0
    msr spsr_el1, x1
    eret
end_function on_tick

#else

/* Every switch is a call, from a task or from a handler. */
function switch_stacks
    sub sp, sp, #96
    callee_saved stp
    mov x3, sp
    str x3, [x2]
    mov sp, x0
    stlr wzr, [x1]
    callee_saved ldp
    add sp, sp, #96
    ret
end_function switch_stacks

function resume
    sub x2, sp, #128
    b switch_stacks
end_function resume

function on_tick
on_call:
    save_frame
    bl tick
    bl yield
    b leave_exception
end_function on_tick

function leave_exception
    return_to_frame
end_function leave_exception

#endif
