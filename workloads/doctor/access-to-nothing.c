/* A driver has the wrong address for its UART, and a handler that hides the aborts. */
#include "system.h"

#define FLAGS (0x18 / 4)

int main(void) {
    volatile uint32_t *uart = (volatile uint32_t *)(argument_is("mended") ? 0x09000000UL : 0x0b000000UL);
    catch_exceptions();
    (void)uart[FLAGS];
    report("syndrome", last_trap.syndrome);
    return 0;
}
