/* A buffer that is mapped as Device memory is cleared as memset would do it. Its address is aligned. */
#include "coherence.h"

int main(void) {
    void *buffer = alias_of(UNCACHED, argument_is("mended") ? UNCACHED_ALIAS : DEVICE_ALIAS);
    catch_exceptions();
    DC(zva, buffer);
    report("syndrome", last_trap.syndrome);
    return 0;
}
