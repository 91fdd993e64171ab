// One system instruction at a random exception level, under random trap controls, with the MMU off.
#include "harness.h"

extern const uint32_t register_reads[], compared_reads_end[], register_reads_end[], others[], others_end[], stub[];

#define READS BIT(21)
#define WFI 0xd503207f
#define BR_X0 0xd61f0000
#define ERET 0xd69f03e0
#define HVC 0xd40468a2
#define DC_ZVA 0xd50b7421
#define MSR_DAIF 0xd50340df
#define MSR_DAIF_MASK 0xfffff0df
#define MRS_PMCR 0xd53b9c00
#define MRS_MDCR_EL2 0xd53c1120
#define MRS_CNTPCT 0xd53be020

#define SCRATCH 0x41000000ul

#define SCTLR_UMA BIT(9)
#define SCR_TWI BIT(12)
#define HCR_TDZ BIT(28)
#define MDCR_TPMCR BIT(5)
#define MDCR_TPM BIT(6)
#define MDCR_TDA BIT(9)

// UMA, DZE, UCT, nTWI, nTWE, UCI.
#define SCTLR_TRAPS (SCTLR_UMA | BIT(14) | BIT(15) | BIT(16) | BIT(18) | BIT(26))
// HCE, ST, TWI, TWE.
#define SCR_TRAPS (SCR_HCE | BIT(11) | SCR_TWI | BIT(13))
// TWI to TVM, TDZ, TRVM.
#define HCR_TRAPS (0x07ffe000ul | HCR_TDZ | BIT(30))
// FMO, IMO, AMO.
#define HCR_ROUTES 0x38ul
// VF, VI, VSE.
#define HCR_VIRTUAL_LINES 0x1c0ul
// TPMCR, TPM, TDE, TDA, TDOSA, TDRA.
#define MDCR_EL2_TRAPS 0xf60ul
// TPM, TDA, TDOSA.
#define MDCR_EL3_TRAPS 0x640ul
// TFP, TCPAC.
#define CPTR_TRAPS (BIT(10) | BIT(31))

// What a register holds, so that a write that is let through does no harm.
static uint64_t current_value(uint32_t read) {
    WRITE(cptr_el3, 0);
    return run((struct step){.word = read, .el = 3, .pstate = 0x3c1, .sctlr_el3 = SCTLR_EL2_RES1}).x0;
}

static uint64_t random_pstate(void) {
    return random64() & 0xf00003c1;
}

struct controls {
    uint64_t scr_el3, hcr_el2, sctlr_el1, mdcr_el2, mdcr_el3, cnthctl_el2, pmuserenr_el0;
};

// Steers a case away from what would never end, and from where QEMU 7.2 departs from the architecture.
static void steer(struct step *step, struct controls *controls) {
    uint32_t read = step->word | READS;
    if (step->word == WFI) {
        // It must trap, with nothing pending.
        step->el %= 3;
        controls->scr_el3 |= SCR_TWI;
        controls->hcr_el2 &= ~HCR_VIRTUAL_LINES;
    } else if (step->word == ERET) {
        // At EL3 it would return to itself.
        step->el %= 3;
    } else if (step->word == HVC) {
        // QEMU goes to EL2 from EL3, where it should stay, and from Secure EL1, where HVC is undefined.
        step->el %= 3;
        controls->scr_el3 |= SCR_NS;
    } else if ((step->word & MSR_DAIF_MASK) == MSR_DAIF) {
        // QEMU swaps Op1 and Op2 in the syndrome of the trap.
        controls->sctlr_el1 |= SCTLR_UMA;
    } else if (step->word == DC_ZVA) {
        // QEMU misses the alignment fault on Device memory, which is all there is here.
        step->el %= 2;
        controls->scr_el3 |= SCR_NS;
        controls->hcr_el2 = (controls->hcr_el2 | HCR_TDZ) & ~HCR_TGE;
    } else if (read == MRS_PMCR) {
        // QEMU lacks MDCR_EL2.TPMCR.
        controls->mdcr_el2 &= ~MDCR_TPMCR;
    } else if (read == MRS_MDCR_EL2) {
        // QEMU lets EL2 past MDCR_EL3.TDA.
        controls->mdcr_el3 &= ~MDCR_TDA;
    } else if (read == MRS_CNTPCT && step->el == 0) {
        // QEMU tests CNTHCTL_EL2.EL1PCEN in place of EL1PCTEN.
        controls->cnthctl_el2 = (controls->cnthctl_el2 & 1) * 3;
    }
    if (step->el == 0 && controls->pmuserenr_el0 > 1) {
        // Once PMUSERENR_EL0.SW, CR or ER allows an access, QEMU forgets TPM.
        controls->mdcr_el2 &= ~MDCR_TPM;
        controls->mdcr_el3 &= ~MDCR_TPM;
    }
}

void trap_case(void) {
    static const unsigned levels[] = {0, 0, 0, 1, 1, 1, 2, 3};
    struct step step = {.el = PICK(levels), .x1 = SCRATCH, .sctlr_el3 = SCTLR_EL2_RES1};
    bool is_register = !one_in(3);
    const uint32_t *choice =
        is_register ? &register_reads[below(register_reads_end - register_reads)] : &others[below(others_end - others)];
    bool writes = is_register && one_in(2);
    step.word = *choice ^ (writes ? READS : 0);
    step.x0 = step.word == BR_X0 ? (uint64_t)stub + 1 + below(3) : 0;

    // Which of two pending interrupts comes first is IMPLEMENTATION DEFINED, so there is one at most.
    uint64_t interrupts = one_in(12) ? some_of(HCR_ROUTES, 2) | BIT(6 + below(3)) : 0;
    struct controls controls;
    controls.scr_el3 = SCR_BASE | (one_in(4) ? 0 : SCR_NS) | some_of(SCR_TRAPS, 2);
    controls.hcr_el2 = HCR_RW | some_of(HCR_TRAPS, 3) | some_of(HCR_TGE, 10) | interrupts;
    controls.sctlr_el1 = SCTLR_EL1_RES1 | some_of(SCTLR_TRAPS, 2);
    controls.mdcr_el2 = 6 | some_of(MDCR_EL2_TRAPS, 5);
    controls.mdcr_el3 = some_of(MDCR_EL3_TRAPS, 4);
    controls.cnthctl_el2 = some_of(3, 2);
    controls.pmuserenr_el0 = one_in(2) ? below(2) : below(16);
    steer(&step, &controls);
    step.pstate = random_pstate() & ~(step.el == 0 ? BIT(0) : 0);

    CONTROL(scr_el3, controls.scr_el3);
    CONTROL(hcr_el2, controls.hcr_el2);
    CONTROL(sctlr_el1, controls.sctlr_el1);
    CONTROL(mdcr_el2, controls.mdcr_el2);
    CONTROL(mdcr_el3, controls.mdcr_el3);
    CONTROL(cnthctl_el2, controls.cnthctl_el2);
    CONTROL(pmuserenr_el0, controls.pmuserenr_el0);
    CONTROL(cntkctl_el1, some_of(0x303, 2));
    CONTROL(cpacr_el1, (3 ^ some_of(3, 3)) << 20);
    CONTROL(cptr_el2, 0x33ff | some_of(CPTR_TRAPS, 3));
    WRITE(sctlr_el2, SCTLR_EL2_RES1);
    if (writes) {
        step.x0 = current_value(*choice);
    }
    CONTROL(cptr_el3, some_of(CPTR_TRAPS, 3));
    // Where ERET goes, legally or not.
    uint64_t target = random_pstate() | below(4) << 2 | some_of(BIT(1) | BIT(20), 8);
    CONTROL(spsr_el1, target);
    WRITE(spsr_el2, target);
    WRITE(elr_el1, &stub[1]);
    WRITE(elr_el2, &stub[1]);

    struct outcome outcome = show_and_run(step);
    show_exception(&outcome);
    if (is_register && !writes && choice < compared_reads_end) {
        show("x0", outcome.x0);
    }
}
