/* Reads and writes every PMU register from every level, and prints a letter for what each access did:
 * `.` allowed, `u` undefined, or the level that it trapped to. Start it at EL3. */
#include "pmu.h"

/* Registers by encoding, because the assembler refuses to read a write-only one, or the reverse. */
#define REGISTERS(X)                                                                                                   \
    X(s3_3_c9_c12_0)  /* PMCR */                                                                                       \
    X(s3_3_c9_c12_1)  /* PMCNTENSET */                                                                                 \
    X(s3_3_c9_c12_2)  /* PMCNTENCLR */                                                                                 \
    X(s3_3_c9_c12_3)  /* PMOVSCLR */                                                                                   \
    X(s3_3_c9_c14_3)  /* PMOVSSET */                                                                                   \
    X(s3_3_c9_c12_4)  /* PMSWINC */                                                                                    \
    X(s3_3_c9_c12_5)  /* PMSELR */                                                                                     \
    X(s3_3_c9_c12_6)  /* PMCEID0 */                                                                                    \
    X(s3_3_c9_c12_7)  /* PMCEID1 */                                                                                    \
    X(s3_3_c9_c13_0)  /* PMCCNTR */                                                                                    \
    X(s3_3_c9_c13_1)  /* PMXEVTYPER */                                                                                 \
    X(s3_3_c9_c13_2)  /* PMXEVCNTR */                                                                                  \
    X(s3_3_c9_c14_0)  /* PMUSERENR */                                                                                  \
    X(s3_0_c9_c14_1)  /* PMINTENSET */                                                                                 \
    X(s3_0_c9_c14_2)  /* PMINTENCLR */                                                                                 \
    X(s3_3_c14_c8_5)  /* PMEVCNTR5 */                                                                                  \
    X(s3_3_c14_c12_5) /* PMEVTYPER5 */                                                                                 \
    X(s3_3_c14_c15_7) /* PMCCFILTR */                                                                                  \
    X(s3_3_c14_c8_6)  /* PMEVCNTR6 */

static char outcomes[64];
static unsigned length;

static void note_outcome(void) {
    outcomes[length++] = !last_trap.el ? '.' : last_trap.syndrome >> 26 == 0x18 ? '0' + last_trap.el : 'u';
    last_trap.el = 0;
}

#define TRY_READ(name) READ(name), note_outcome();
#define TRY_WRITE(name)                                                                                                \
    WRITE(name, 0);                                                                                                    \
    note_outcome();

static void try_all(void) {
    length = 0;
    REGISTERS(TRY_READ)
    outcomes[length++] = ' ';
    REGISTERS(TRY_WRITE)
}

static void show(const char *label, enum level level, uint64_t pmuserenr, uint64_t mdcr_el2, uint64_t mdcr_el3) {
    WRITE(pmuserenr_el0, pmuserenr);
    WRITE(mdcr_el2, mdcr_el2 | 6);
    WRITE(mdcr_el3, mdcr_el3);
    run_at(level, try_all);
    print(outcomes);
    print(" ");
    print(label);
    print("\n");
}

static void read_cycles(void) {
    __asm__ volatile("mrs x0, pmccntr_el0" : : : "x0");
}

int main(void) {
    catch_exceptions();
    show("EL0", EL0, 0, 0, 0);
    show("EL0 EN", EL0, 1, 0, 0);
    show("EL0 SW", EL0, 2, 0, 0);
    show("EL0 CR", EL0, 4, 0, 0);
    show("EL0 ER", EL0, 8, 0, 0);
    show("EL1", EL1, 0, 0, 0);
    show("EL1 TPMCR", EL1, 0, MDCR_TPMCR, 0);
    show("EL0 CR, both TPM", EL0, 4, MDCR_TPM, MDCR_TPM);
    show("EL1 both TPM", EL1, 0, MDCR_TPM, MDCR_TPM);
    show("Secure EL1 both TPM", SECURE_EL1, 0, MDCR_TPM, MDCR_TPM);
    show("EL2 both TPM", EL2, 0, MDCR_TPM, MDCR_TPM);
    show("EL3 both TPM", EL3, 0, MDCR_TPM, MDCR_TPM);
    run_at(EL0, read_cycles);
    report("syndrome", last_trap.syndrome);
    return 0;
}
