/* From reset to main, at whichever exception level the board enters. */
#include "assembly.h"

function _start, .text.start
    bl prepare_core
    bl build_tables
#ifndef LEAVE_MMU_OFF
    bl enable_mmu
#endif
    address x0, bss_start
    address x1, bss_end
1:  cmp x0, x1
    b.hs 2f
    stp xzr, xzr, [x0], #16
    b 1b
2:  bl main
    bl exit
end_function _start

/* Gives the core its stack and lets it use floating point. Changes only x9 and x10. */
function prepare_core, , 2
    mrs x9, mpidr_el1
    and x9, x9, #CORES - 1
    add x9, x9, #1
    address x10, stack
    add x10, x10, x9, lsl #16
    mov sp, x10
    mov x9, #3 << 20
    msr cpacr_el1, x9
    isb
    ret
end_function prepare_core

    .section .noinit.stack, "aw", %nobits
    .p2align 6
    .type stack, %object
stack:
    .skip STACK_BYTES * CORES
    .size stack, . - stack
