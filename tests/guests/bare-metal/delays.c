/* Holds the virtual timer's interrupt back in each possible way, for a known time. The argument names the controller.
 */
#include "runtime.h"

#define WORD(address) (*(volatile uint32_t *)(address))
#define GICD 0x08000000UL
#define GICC 0x08010000UL
#define GICR_PRIVATE 0x080b0000UL
#define PI_TIMER_ENABLES WORD(GICC + 0x40)
#define PI_SOURCES WORD(GICC + 0x60)

extern const char vectors[];
static enum { GICV2, GICV3, PI } controller;
static unsigned virtual_timer = 27, physical_timer = 30;

PROFILED static void fire_and_wait(unsigned microseconds) {
    WRITE(cntv_tval_el0, 0);
    WRITE(cntv_ctl_el0, 1);
    uint64_t end = READ(cntvct_el0) + microseconds * READ(cntfrq_el0) / 1000000;
    while (READ(cntvct_el0) < end) {
    }
}

PROFILED static void enable(unsigned intid) {
    if (controller == PI) {
        PI_TIMER_ENABLES |= 1U << intid;
    } else {
        WORD((controller == GICV3 ? GICR_PRIVATE : GICD) + 0x100) = 1U << intid;
    }
}

PROFILED static void disable(unsigned intid) {
    if (controller == PI) {
        PI_TIMER_ENABLES &= ~(1U << intid);
    } else {
        WORD((controller == GICV3 ? GICR_PRIVATE : GICD) + 0x180) = 1U << intid;
    }
}

PROFILED static void set_priority_mask(unsigned mask) {
    if (controller == GICV3) {
        WRITE(icc_pmr_el1, mask);
    } else if (controller == GICV2) {
        WORD(GICC + 0x4) = mask;
    }
}

void handle_synchronous(void) {}

void handle_interrupt(void) {
    unsigned intid = controller == GICV3   ? READ(icc_iar1_el1)
                     : controller == GICV2 ? WORD(GICC + 0xc)
                                           : (unsigned)__builtin_ctz(PI_SOURCES);
    if (intid == physical_timer) {
        WRITE(cntp_ctl_el0, 0);
        fire_and_wait(500);
    } else {
        WRITE(cntv_ctl_el0, 0);
    }
    if (controller == GICV3) {
        WRITE(icc_eoir1_el1, intid);
    } else if (controller == GICV2) {
        WORD(GICC + 0x10) = intid;
    }
}

PROFILED static void halfway(void) {}

PROFILED static void critical_section(void) {
    __asm__ volatile("msr daifset, #2");
    fire_and_wait(150);
    halfway();
    /* An inner section, which masks nothing new. */
    __asm__ volatile("msr daifset, #2");
    fire_and_wait(150);
    __asm__ volatile("msr daifclr, #2");
}

PROFILED static void held_twice(void) {
    WRITE(daif, 0x3c0);
    disable(virtual_timer);
    fire_and_wait(200);
    enable(virtual_timer);
    fire_and_wait(70);
    WRITE(daif, 0x340);
}

PROFILED static void call_three_times(void) {
    for (volatile int count = 0; count < 3; count++) {
        __asm__ volatile("svc #5");
    }
}

int main(void) {
    WRITE(vbar_el1, vectors);
    if (argument_is("pi")) {
        controller = PI, virtual_timer = 3, physical_timer = 1;
    } else if (argument_is("gicv3")) {
        controller = GICV3;
        WORD(GICD) = 2;
        WORD(GICR_PRIVATE + 0x80) = ~0U;
        WRITE(icc_igrpen1_el1, 1);
    } else {
        WORD(GICD) = WORD(GICC) = 1;
    }
    set_priority_mask(0xff);
    enable(physical_timer);
    __asm__ volatile("msr daifclr, #2");

    fire_and_wait(100);
    enable(virtual_timer);
    critical_section();
    held_twice();
    if (controller != PI) {
        set_priority_mask(0);
        fire_and_wait(400);
        set_priority_mask(0xff);
    }
    if (current_el() == 1) {
        WRITE(cntp_tval_el0, 0);
        WRITE(cntp_ctl_el0, 1);
        call_three_times();
    }
    __asm__ volatile("msr daifset, #2");
    fire_and_wait(600);
    return 0;
}
