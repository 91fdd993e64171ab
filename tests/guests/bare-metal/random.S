// What surrounds a random program, which supplies `function0`, ROUNDS, CORES, TICKS (0 for no timer) and DELAY.
// After DELAY idle instructions, each core calls that function ROUNDS times, and then core 0 prints every core's
// checksum. It needs --caches-on.
//
// x0-x20 data         x21 the frame's SP   x22 a stack of links   x23 scratch   x24 a loop's counter
// x25 an index        x26 a pointer        x27 the core's data    x28 rounds    x29 the checksum
// The handlers have a stack of their own, so an interrupt leaves no mark.

    .equ GIC, 0x08000000
    .equ GIC_CPU, 0x08010000
    .equ VIRTUAL_TIMER, 27
    .equ PSCI_CPU_ON, 0xc4000003
    .equ FP_ENABLED, 3 << 20
    .equ CLASS_FP_TRAP, 0x07
    .equ CLASS_SVC, 0x15
    .equ SYS_WRITE0, 4
    // All are beyond the reach of a load of a literal.
    .equ TRANSLATION, 0x40600000
    .equ FINISHED, 0x40601000
    .equ CHECKSUMS, 0x40602000
    .equ TEXT, 0x40603000
    .equ COUNTER, 0x40800000
    .equ SHARED, 0x40800000 + 0x20000
    .equ FIRST_DATA, 0x41200000

    .macro fold register
    eor x29, \register, x29, ror #7
    .endm

    .macro enter
    stp x30, x21, [x22, #-16]!
    str x24, [x22, #-16]!
    sub x21, x21, #2048
    mov sp, x21
    .endm

    .macro leave
    ldr x24, [x22], #16
    ldp x30, x21, [x22], #16
    mov sp, x21
    .endm

    ldr x0, =DELAY
0:  subs x0, x0, #2
    b.gt 0b

    ldr x4, =TRANSLATION
    mrs x0, mair_el1; mrs x1, tcr_el1; mrs x2, ttbr0_el1; mrs x3, sctlr_el1
    stp x0, x1, [x4]; stp x2, x3, [x4, #16]
    dc civac, x4; dsb sy
    mov x19, #CORES
1:  subs x19, x19, #1
    b.eq begin
    ldr x0, =PSCI_CPU_ON; mov x1, x19; adr x2, secondary
    hvc #0
    b 1b

secondary:
    ldr x4, =TRANSLATION
    ldp x0, x1, [x4]; ldp x2, x3, [x4, #16]
    msr mair_el1, x0; msr tcr_el1, x1; msr ttbr0_el1, x2; isb
    msr sctlr_el1, x3; isb

begin:
    adr x0, vectors; msr vbar_el1, x0
    mov x0, #FP_ENABLED; msr cpacr_el1, x0
    // SP must be aligned.
    mrs x0, sctlr_el1; orr x0, x0, #8; msr sctlr_el1, x0; isb
    mrs x29, mpidr_el1; and x29, x29, #3
    ldr x27, =FIRST_DATA; add x27, x27, x29, lsl #22
    sub x22, x27, #0x100000
    sub sp, x22, #0x1000
    msr spsel, #0
    sub x21, x27, #0x80000; mov sp, x21
    mov x25, #0; mov x26, x27; mov x28, #ROUNDS

    ldr x1, =0x9e3779b97f4a7c15; mov x0, #0
2:  madd x29, x29, x1, x1; str x29, [x27, x0]
    add x0, x0, #8; cmp x0, #1024; b.ne 2b

    .if TICKS
    ldr x0, =GIC; mov w1, #1; str w1, [x0]
    mov w2, #1 << VIRTUAL_TIMER; str w2, [x0, #0x100]
    ldr x0, =GIC_CPU; mov w2, #0xff; str w2, [x0, #4]; str w1, [x0]
    mov x0, #TICKS; msr cntv_tval_el0, x0; msr cntv_ctl_el0, x1
    msr daifclr, #2
    .endif

round:
    bl function0
    .irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20
    fold x\number
    .endr
    sub x28, x28, #1
    cmp x28, #4
    b.ne 1f
last_rounds:
    nop
1:  cbnz x28, round

finish:
    msr daifset, #2; msr cntv_ctl_el0, xzr
    .irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    str q\number, [x27, #-16]!
    .endr
    mrs x0, fpsr; fold x0
    mov x0, #0
3:  ldr x1, [x27, x0]; fold x1
    add x0, x0, #8; cmp x0, #8192; b.ne 3b
    mrs x19, mpidr_el1; and x19, x19, #3
    ldr x20, =CHECKSUMS; str x29, [x20, x19, lsl #3]
    ldr x0, =FINISHED
4:  ldaxr x1, [x0]; add x1, x1, #1; stlxr w2, x1, [x0]; cbnz w2, 4b
    cbz x19, await_others
5:  wfi; b 5b

await_others:
    sevl
6:  wfe; ldaxr x1, [x0]; cmp x1, #CORES; b.ne 6b
print:
    ldr x1, =TEXT; ldr x3, [x20, x19, lsl #3]; mov x4, #0
7:  ror x3, x3, #60; and x5, x3, #15; add x5, x5, #'a'; strb w5, [x1, x4]
    add x4, x4, #1; cmp x4, #16; b.ne 7b
    mov w5, #'\n'; strh w5, [x1, x4]
    mov w0, #SYS_WRITE0; hlt #0xf000
    add x19, x19, #1; cmp x19, #CORES; b.ne print
    quit #0
    .ltorg

    .p2align 11
vectors:
    // It folds in what it is told. It enables floating point if that was the cause, and otherwise goes on after the
    // instruction.
    stp x0, x1, [sp, #-16]!
    mrs x0, esr_el1; mrs x1, elr_el1; fold x0; fold x1
    lsr x0, x0, #26
    cmp x0, #CLASS_SVC; b.eq 9f
    cmp x0, #CLASS_FP_TRAP; b.eq 8f
    add x1, x1, #4; msr elr_el1, x1
    mrs x0, far_el1; fold x0
8:  mov x0, #FP_ENABLED; msr cpacr_el1, x0
9:  ldp x0, x1, [sp], #16
    eret

    .p2align 7
tick:
    stp x0, x1, [sp, #-16]!
    mov x0, #TICKS; msr cntv_tval_el0, x0; isb
    mov x0, #GIC_CPU; mov w1, #VIRTUAL_TIMER
    ldr wzr, [x0, #0xc]; str w1, [x0, #0x10]
    ldp x0, x1, [sp], #16
    eret
