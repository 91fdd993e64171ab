/* Routines whose counts can be worked out on paper. Each takes a buffer in x0; events.c prepares the caches. */
#include "assembly.h"

.macro probe name, trips
function \name
    mov x9, #\trips
1:
.endm

.macro end_probe name
    subs x9, x9, #1
    b.ne 1b
    ret
end_function \name
.endm

/* 1 + 1000 x 3 + 1 instructions. */
probe short_loop, 1000
    nop
end_probe short_loop

/* 64 instructions a trip, in 32 aligned pairs. */
function long_loop
    mov x9, #1000
    nop
1:  .rept 62
    nop
    .endr
end_probe long_loop

/* Each trip: 4 loads, of which 1 is unaligned, and 3 stores, not counting the exclusive that fails. */
probe memory_instructions, 1000
    ldr x1, [x0]
    ldp x1, x2, [x0, #8]
    ld4 {v0.16b - v3.16b}, [x0]
    ldur w1, [x0, #1]
    str x1, [x0]
    stp x1, x2, [x0, #8]
    dc zva, x0
    clrex
    stxr w3, x1, [x0]
end_probe memory_instructions

/* Each trip: 2 reads and 1 write of one word, in lines of their own. Run on cached and on uncached memory. */
.irp name, cached_words, uncached_words
probe \name, 100
    ldr x1, [x0]
    ldr x2, [x0, #64]
    str x1, [x0, #128]
    dsb sy
end_probe \name
.endr

/* One load from each of 128 lines, too far apart for the prefetcher. Each waits for the one before. */
.irp name, lines_from_memory, lines_from_another_core
probe \name, 128
    ldr x1, [x0]
    and x1, x1, xzr
    add x0, x0, x1
    add x0, x0, #5 * 64
end_probe \name
.endr

/* Dirties 32768 lines, far more than the caches hold. */
probe dirty_lines, 32768
    str xzr, [x0]
    add x0, x0, #5 * 64
end_probe dirty_lines

/* Reads four pages, a line at a time. */
probe sequential_lines, 256
    ldr x1, [x0]
    and x1, x1, xzr
    add x0, x0, x1
    add x0, x0, #64
end_probe sequential_lines

/* Writes 16384 whole lines. */
probe fill_lines, 16384
    .rept 4
    stp xzr, xzr, [x0], #16
    .endr
end_probe fill_lines

/* With empty TLBs, reads two pages in each of five 2 MiB blocks. */
function scattered_pages
    tlbi vmalle1
    dsb sy
    isb
    mov x9, #5
1:  ldr x1, [x0]
    ldr x1, [x0, #4096]
    add x0, x0, #2 << 20
end_probe scattered_pages

/* One line of code in each of four pages. */
function scattered_code, , 12
    .rept 3
    b 1f
    .p2align 12
1:
    .endr
    ret
end_function scattered_code

/* An inner loop too long for the predictor's history, so that each of its 1000 exits is mispredicted. */
probe loop_exits, 1000
    mov x10, #20
2:  subs x10, x10, #1
    b.ne 2b
end_probe loop_exits

/* 4000 jumps, each to one of 16 places at random: any predictor misses 15 in 16. */
function random_jumps
    mov x9, #4000
    mov x1, #1
1:  eor x1, x1, x1, lsl #13
    eor x1, x1, x1, lsr #7
    eor x1, x1, x1, lsl #17
    ubfx x2, x1, #20, #4
    adr x3, 2f
    add x3, x3, x2, lsl #2
    br x3
2:  .rept 16
    nop
    .endr
end_probe random_jumps

/* 10000 instructions, each of which needs the result of the one before. */
.macro chain name, instruction:vararg
function \name
    str x0, [x0]
    mov x9, #100
1:  .rept 100
    \instruction
    .endr
end_probe \name
.endm

chain multiply_chain, mul w1, w1, w1
chain pointer_chain, ldr x0, [x0]
chain float_chain, fadd d0, d0, d0

probe system_instructions, 100
    svc #0
    msr contextidr_el1, x9
    msr pmswinc_el0, x9
end_probe system_instructions

/* Interrupts its own core 100 times, through GICD_SGIR. */
.irp name, self_irqs, self_fiqs
function \name
    mov x1, #0x08000000
    mov x2, #2 << 24
    mov x9, #100
1:  str w2, [x1, #0xf00]
    dsb sy
    msr daifclr, #3
    isb
    msr daifset, #3
end_probe \name
.endr
