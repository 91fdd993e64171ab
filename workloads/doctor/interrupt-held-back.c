/* Sets the virtual timer, but enables the physical timer's interrupt. */
#include "system.h"

#define PHYSICAL_TIMER_INTERRUPT 30

static void tick(unsigned intid) {
    report("interrupt", intid);
    exit(0);
}

int main(void) {
    catch_exceptions();
    on_interrupt = tick;
    enable_interrupt(argument_is("mended") ? TIMER_INTERRUPT : PHYSICAL_TIMER_INTERRUPT, false);
    WRITE(cntv_tval_el0, 1000);
    WRITE(cntv_ctl_el0, 1);
    __asm__ volatile("msr daifclr, #2");
    for (;;) {
        __asm__ volatile("wfi");
    }
}
