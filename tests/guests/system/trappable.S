// The instructions that the trap cases draw from, encoded by the assembler.

.macro read name, suffix
    mrs     x0, \name\suffix
.endm

.macro registers suffix, names:vararg
    .irp    name, \names
    read    \name, \suffix
    .endr
.endm

.macro operations mnemonic, operand, names:vararg
    .irp    name, \names
    .ifb    \operand
    \mnemonic \name
    .else
    \mnemonic \name, \operand
    .endif
    .endr
.endm

    .section .rodata
    .balign 4
    .global register_reads, compared_reads_end, register_reads_end, others, others_end
register_reads:
    // What these read depends on the case.
    registers , nzcv, daif, currentel, spsel, dczid_el0, isr_el1
compared_reads_end:
    registers , fpcr, fpsr, spsr_irq, spsr_abt, spsr_und, spsr_fiq
    registers _el0, ctr, tpidr, tpidrro, sp, mdccsr
    registers _el0, cntfrq, cntpct, cntvct, cntp_ctl, cntp_cval, cntp_tval, cntv_ctl, cntv_cval, cntv_tval
    registers _el0, pmcr, pmcntenset, pmcntenclr, pmovsclr, pmovsset, pmselr, pmceid0, pmceid1, pmccntr, pmccfiltr
    registers _el0, pmxevtyper, pmxevcntr, pmuserenr, pmevcntr0, pmevcntr5, pmevtyper0, pmevtyper5
    registers _el1, midr, mpidr, revidr, aidr, ccsidr, clidr, csselr
    registers _el1, id_pfr0, id_pfr1, id_dfr0, id_afr0, id_mmfr0, id_mmfr3, id_isar0, id_isar5, mvfr0, mvfr2
    registers _el1, id_aa64pfr0, id_aa64pfr1, id_aa64dfr0, id_aa64afr0, id_aa64isar0, id_aa64isar1, id_aa64mmfr0
    registers _el1, sctlr, actlr, cpacr, ttbr0, ttbr1, tcr, spsr, elr, sp, afsr0, afsr1, esr, far, par, mair, amair
    registers _el1, vbar, contextidr, tpidr, cntkctl, cntps_ctl, cntps_cval, cntps_tval, pmintenset, pmintenclr
    registers _el1, mdscr, mdccint, mdrar, oslsr, osdlr, dbgbvr0, dbgbcr5, dbgwvr0, dbgwcr3
    registers _el2, vpidr, vmpidr, sctlr, actlr, hcr, mdcr, cptr, hstr, hacr, ttbr0, tcr, vttbr, vtcr, dacr32, spsr
    registers _el2, elr, sp, ifsr32, afsr0, afsr1, esr, fpexc32, far, hpfar, mair, amair, vbar, tpidr, dbgvcr32
    registers _el2, cntvoff, cnthctl, cnthp_ctl, cnthp_cval, cnthp_tval
    registers _el3, sctlr, actlr, scr, sder32, cptr, mdcr, ttbr0, tcr, spsr, elr, afsr0, afsr1, esr, far, mair, amair
    registers _el3, vbar, rvbar, tpidr
register_reads_end:

others:
    operations tlbi, , vmalle1, vmalle1is, alle1, alle1is, alle2, alle2is, alle3, alle3is, vmalls12e1, vmalls12e1is
    operations tlbi, x1, vae1, vae1is, vale1, vale1is, vaae1, vaae1is, vaale1, vaale1is, aside1, aside1is
    operations tlbi, x1, vae2, vae2is, vale2, vale2is, vae3, vae3is, vale3, vale3is, ipas2e1, ipas2e1is, ipas2le1
    operations at, x1, s1e0r, s1e0w, s1e1r, s1e1w, s1e2r, s1e2w, s1e3r, s1e3w, s12e0r, s12e0w, s12e1r, s12e1w
    operations dc, x1, ivac, cvac, cvau, civac, zva
    operations dc, xzr, isw, csw, cisw
    operations ic, , iallu, ialluis
    ic      ivau, x1
    msr     daifset, #5
    msr     daifclr, #8
    msr     spsel, #0
    msr     spsel, #1
    msr     pmswinc_el0, x0
    msr     oslar_el1, x0
    mrs     x0, s3_3_c9_c12_4 // PMSWINC_EL0 and OSLAR_EL1 are write-only.
    mrs     x0, s2_0_c1_c0_4
    .rept   4
    svc     #0x1234
    hvc     #0x2345
    smc     #0x3456
    brk     #0x4567
    eret
    wfi
    fadd    d0, d1, d2
    ldr     q0, [x1]
    .endr
    hlt     #1
    dcps1
    drps
    udf     #1
    br      x0
    clrex
    yield
    sev
others_end:
