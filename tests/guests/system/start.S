// Entry, and the way down to a case and back up to EL3.

    .text
    .global _start
_start:
    ldr     x0, =stack_top
    mov     sp, x0
    adr     x0, vectors_el1
    msr     vbar_el1, x0
    adr     x0, vectors_el2
    msr     vbar_el2, x0
    adr     x0, vectors_el3
    msr     vbar_el3, x0
    b       main

// struct return_state enter(x0, x1, sctlr_el3): returns into the stub, and from the first exception after that.
// No case touches memory through SP_EL3 or a register above x3, so nothing needs saving.
    .global enter
enter:
    mov     x9, #0
    mrs     x10, sctlr_el3
    mov     x11, x30
    msr     sctlr_el3, x2
    mov     x2, #0
    eret

leave:
    msr     sctlr_el3, x10
    isb
    mov     x1, x9
    ret     x11

// Each entry notes itself in x9 unless an earlier one has, and climbs towards EL3.
.macro vectors el, climb:vararg
    .balign 2048
vectors_el\el:
    .set    offset, 0
    .rept   16
    .balign 128
    cbnz    x9, 1f
    mov     x9, #(\el << 12 | offset)
1:  \climb
    .set    offset, offset + 128
    .endr
.endm

    vectors 1, smc #0
    vectors 2, smc #0
    vectors 3, b leave

    .section .stub, "awx"
    .global stub
stub:
    nop
    brk     #0xd0e
