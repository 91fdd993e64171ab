/* Goes round a Raspberry Pi 3's devices and prints what it finds. QEMU's raspi3b prints the same. */
#include "board.h"

#define SYSTEM_TIMER(offset) REGISTER(0x3f003000 + (offset))
#define INTERRUPTS(offset) REGISTER(0x3f00b200 + (offset))
#define MAILBOX(offset) REGISTER(0x3f00b880 + (offset))
#define POWER(offset) REGISTER(0x3f100000 + (offset))
#define GPIO(offset) REGISTER(0x3f200000 + (offset))
#define UART(offset) REGISTER(0x3f201000 + (offset))
#define MINI_UART(offset) REGISTER(0x3f215000 + (offset))
#define LOCAL(offset) REGISTER(0x40000000 + (offset))
#define SPIN_TABLE 0xd8UL

#define PHYSICAL_TIMER_SOURCE (1 << 1)
#define MAILBOX_SOURCE (1 << 4)
#define GPU_SOURCE (1 << 8)
#define LOCAL_TIMER_SOURCE (1 << 11)

static bool use_mini_uart;
static volatile unsigned sources, detail, started_core;

void send_byte(char byte) {
    if (use_mini_uart) {
        while (!(MINI_UART(0x54) & 0x20)) {
        }
        MINI_UART(0x40) = byte;
    } else {
        while (UART(0x18) & 0x20) {
        }
        UART(0x00) = byte;
    }
}

struct frame *handle_interrupt(struct frame *interrupted) {
    sources = LOCAL(0x60);
    detail = 0;
    if (sources & PHYSICAL_TIMER_SOURCE) {
        detail = READ(cntp_ctl_el0);
        WRITE(cntp_ctl_el0, 0);
    } else if (sources & MAILBOX_SOURCE) {
        LOCAL(0xc0) = detail = LOCAL(0xc0);
    } else if (sources & GPU_SOURCE) {
        detail = INTERRUPTS(0x04);
        SYSTEM_TIMER(0x00) = 1 << 1;
    } else if (sources & LOCAL_TIMER_SOURCE) {
        LOCAL(0x34) = 0;
        LOCAL(0x38) = 1U << 31;
    }
    return interrupted;
}

static void await_interrupt(const char *name) {
    sleep_until_set(&sources);
    show(name, sources);
    show("  detail", detail);
    sources = 0;
}

/* Returns the second word of the answer. */
static uint32_t ask_firmware(uint32_t tag, uint32_t id) {
    static volatile uint32_t message[8] __attribute__((aligned(16)));
    const uint32_t request[8] = {sizeof message, 0, tag, 8, 0, id, 0, 0};
    for (int word = 0; word < 8; word++) {
        message[word] = request[word];
    }
    uint32_t letter = (uint32_t)(uint64_t)message | 8;
    MAILBOX(0x20) = letter;
    while (MAILBOX(0x18) & 1 << 30 || MAILBOX(0x00) != letter) {
    }
    return message[1] == 1U << 31 ? message[6] : 0;
}

void secondary_main(void) {
    started_core = READ(mpidr_el1) << 4 | current_el();
    LOCAL(0x80) = 0x1234;
}

static void try_pins(void) {
    GPIO(0x04) = 1 << 18; /* pin 16 is an output */
    GPIO(0x1c) = 1 << 16;
    show("pin 16 set", GPIO(0x34));
    GPIO(0x28) = 1 << 16;
    show("pin 16 cleared", GPIO(0x34));
}

static void try_interrupts(void) {
    WRITE(vbar_el2, vectors);
    WRITE(hcr_el2, READ(hcr_el2) | 1 << 4 /* IRQs come to EL2 */);

    LOCAL(0x40) = PHYSICAL_TIMER_SOURCE;
    WRITE(cntp_tval_el0, 1000);
    WRITE(cntp_ctl_el0, 1);
    await_interrupt("generic timer");

    INTERRUPTS(0x10) = 1 << 1;
    uint32_t due = SYSTEM_TIMER(0x04) + 20000;
    SYSTEM_TIMER(0x10) = due;
    await_interrupt("system timer");
    show("  not early", SYSTEM_TIMER(0x04) >= due);

    LOCAL(0x34) = 3 << 28 | 38400;
    await_interrupt("local timer");

    LOCAL(0x50) = 1;
    __asm__ volatile("str %0, [%1]; dsb sy; sev" : : "r"(secondary_start), "r"(SPIN_TABLE + 8 * 2) : "memory");
    await_interrupt("mail from another core");
    show("  its number and level", started_core & 0xff);
}

int main(void) {
    UART(0x30) = 0x301;
    show("entry", (uint64_t)__builtin_return_address(0) & ~0xffffUL);
    show("level", current_el());
    show("memory", ask_firmware(0x10005, 0));
    show("has a clock", ask_firmware(0x30002, 3) != 0);
    try_pins();
    try_interrupts();

    MINI_UART(0x04) = 1;
    MINI_UART(0x60) = 3;
    use_mini_uart = true;
    say("mini UART\n");
    for (int polls = 0; polls < 1000; polls++) {
        while (!(MINI_UART(0x54) & 0x40 /* all is sent */)) {
        }
        if (MINI_UART(0x54) & 1) {
            send_byte(MINI_UART(0x40));
        }
    }

    POWER(0x24) = 0x5a000000 | 10;
    POWER(0x1c) = 0x5a000020;
    return 0;
}
