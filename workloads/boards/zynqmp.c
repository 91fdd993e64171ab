/* Goes round a Zynq UltraScale+'s devices and prints what it finds. QEMU's xlnx-zcu102 prints the same. */
#include "zynqmp.h"

#define ON_CHIP_MEMORY 0xfffc0000
#define RESET_VECTOR(core) REGISTER(0xfd5c0040 + 8 * (core))
#define CORE_RESETS REGISTER(0xfd1a0104)
#define SECURE_TIMER_INTERRUPT 29

static volatile unsigned taken, acknowledged, detail, started_core;

struct frame *handle_interrupt(struct frame *interrupted) {
    acknowledged = GICC(0x0c);
    detail = GICC(0x14);
    if (acknowledged == TTC_INTERRUPT) {
        TTC(0x0c) = 1;
        detail = detail << 8 | (TTC(0x54) & 1);
    } else if (acknowledged == SECURE_TIMER_INTERRUPT) {
        detail = detail << 8 | READ(cntps_ctl_el1);
        WRITE(cntps_ctl_el1, 0);
    }
    GICC(0x10) = acknowledged;
    taken = 1;
    return interrupted;
}

static void await_interrupt(const char *name) {
    sleep_until_set(&taken);
    show(name, acknowledged);
    show("  priority and detail", detail);
    taken = 0;
}

void secondary_main(void) {
    started_core = READ(mpidr_el1) << 4 | current_el();
    __asm__ volatile("dsb sy" : : : "memory");
    GICD(0xf00) = 1 << 16 | 7;
}

int main(void) {
    start_board();
    show("level", current_el());
    REGISTER(ON_CHIP_MEMORY) = 0x1234;
    show("on-chip memory", REGISTER(ON_CHIP_MEMORY));
    show("interrupts and cores", GICD(0x04));

    enable_interrupt(SECURE_TIMER_INTERRUPT);
    WRITE(cntps_tval_el1, 1000);
    WRITE(cntps_ctl_el1, 1);
    await_interrupt("secure timer");

    start_ticks(50000);
    await_interrupt("triple timer");

    enable_interrupt(7);
    RESET_VECTOR(1) = (uint64_t)secondary_start;
    CORE_RESETS &= ~(1 << 11 | 1 << 1);
    await_interrupt("signal from another core");
    show("  its number and level", started_core & 0xff);

    for (int polls = 0; polls < 1000; polls++) {
        while (UART(0x2c) & 0x800 /* still sending */) {
        }
        if (!(UART(0x2c) & 2)) {
            send_byte(UART(0x30));
        }
    }
    stop();
}
