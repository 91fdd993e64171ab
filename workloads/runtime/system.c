#include "system.h"

#define GIC_DISTRIBUTOR ((volatile uint32_t *)0x08000000)
#define GIC_CPU ((volatile uint32_t *)0x08010000)
#define GICD_CTLR GIC_DISTRIBUTOR[0]
#define GICD_ISENABLER GIC_DISTRIBUTOR[0x100 / 4]
#define GICC_CTLR GIC_CPU[0]
#define GICC_PMR GIC_CPU[1]
#define GICC_IAR GIC_CPU[3]
#define GICC_EOIR GIC_CPU[4]

#define PSCI_CPU_SUSPEND 0xc4000001
#define PSCI_CPU_ON 0xc4000003
#define POWER_DOWN_STATE 0x10000

/* The immediate of the SVC, HVC or SMC that ends run_at. */
#define COME_BACK 0x53

extern const char vectors[], warm_start[];
void leave(void (*way_out)(void));
_Noreturn void come_back(void);

volatile struct trap last_trap;
void (*volatile on_interrupt)(unsigned intid);

static unsigned home_el;
static void (*volatile lower_job)(void), (*volatile core_job)(void);

#define READ_BANKED(name)                                                                                              \
    (current_el() == 1 ? READ(name##_el1) : current_el() == 2 ? READ(name##_el2) : READ(name##_el3))
#define WRITE_BANKED(name, value)                                                                                      \
    do {                                                                                                               \
        if (current_el() == 1) {                                                                                       \
            WRITE(name##_el1, value);                                                                                  \
        } else if (current_el() == 2) {                                                                                \
            WRITE(name##_el2, value);                                                                                  \
        } else {                                                                                                       \
            WRITE(name##_el3, value);                                                                                  \
        }                                                                                                              \
    } while (0)

void catch_exceptions(void) {
    if (current_el() >= 3) {
        WRITE(vbar_el3, vectors);
    }
    if (current_el() >= 2) {
        WRITE(vbar_el2, vectors);
        WRITE(hcr_el2, 1UL << 31 /* EL1 is AArch64 */);
    }
    WRITE(vbar_el1, vectors);
}

void handle_synchronous(void) {
    uint64_t syndrome = READ_BANKED(esr);
    bool is_call = syndrome >> 26 >= 0x15 && syndrome >> 26 <= 0x17;
    if (!is_call || (uint16_t)syndrome != COME_BACK) {
        last_trap.el = current_el();
        last_trap.syndrome = syndrome;
        uint64_t next = READ_BANKED(elr) + (is_call ? 0 : 4);
        WRITE_BANKED(elr, next);
    } else if (current_el() == home_el) {
        come_back();
    } else if (home_el == 2) {
        __asm__ volatile("hvc %0" : : "i"(COME_BACK));
    } else {
        __asm__ volatile("smc %0" : : "i"(COME_BACK));
    }
}

void handle_interrupt(void) {
    uint32_t acknowledged = GICC_IAR;
    if (on_interrupt) {
        on_interrupt(acknowledged & 0x3ff);
    }
    GICC_EOIR = acknowledged;
}

static void lower_level_start(void) {
    lower_job();
    __asm__ volatile("svc %0" : : "i"(COME_BACK));
}

static void descend(void) {
    __asm__ volatile("eret" : : : "memory");
}

void run_at(enum level level, void (*function)(void)) {
    static UNINITIALISED char stacks[3][16 * KIB];
    unsigned el = level & 3;
    home_el = current_el();
    if (el == home_el) {
        function();
        return;
    }
    if (home_el >= 3) {
        WRITE(scr_el3, 0x530 /* AArch64 below, with HVC */ | (level >= EL0));
        WRITE(sp_el2, stacks + 3);
    }
    if (home_el >= 2) {
        WRITE(sp_el1, stacks + 2);
    }
    WRITE(sp_el0, stacks + 1);
    lower_job = function;
    WRITE_BANKED(spsr, 0x3c0 /* all masked */ | el << 2 | (el > 0));
    WRITE_BANKED(elr, lower_level_start);
    leave(descend);
}

void enable_interrupt(unsigned intid, bool fiq) {
    GICD_CTLR = 1;
    GICD_ISENABLER = 1U << intid;
    GICC_PMR = 0xff;
    GICC_CTLR = 1 | fiq << 3;
}

/* Both calls take an entry point and its argument last. */
static void psci_start(uint64_t call, uint64_t target, void (*function)(void)) {
    register uint64_t x0 __asm__("x0") = call;
    register uint64_t x1 __asm__("x1") = target;
    register const char *x2 __asm__("x2") = warm_start;
    register void (*x3)(void) __asm__("x3") = function;
    __asm__ volatile("hvc #0" : "+r"(x0), "+r"(x1), "+r"(x2), "+r"(x3) : : "memory");
    if (x0 != 0) {
        print("PSCI refused: does the board have enough cores?\n");
        exit(2);
    }
}

static void core_start(void) {
    core_job();
    __asm__ volatile("dmb ish" : : : "memory");
    core_job = NULL;
}

void run_on_core(unsigned core, void (*function)(void)) {
    core_job = function;
    psci_start(PSCI_CPU_ON, core, core_start);
    while (core_job) {
    }
    __asm__ volatile("dmb ish" : : : "memory");
}

static void suspend(void) {
    psci_start(PSCI_CPU_SUSPEND, POWER_DOWN_STATE, come_back);
    come_back();
}

void sleep_powered_down(void) {
    enable_interrupt(TIMER_INTERRUPT, false);
    WRITE(cntv_tval_el0, READ(cntfrq_el0) / 1000);
    WRITE(cntv_ctl_el0, 1);
    leave(suspend);
    WRITE(cntv_ctl_el0, 0);
    catch_exceptions();
}
