/* Start-up code that was written for EL3 is entered at a lower level. */
#include "runtime.h"

int main(void) {
    if (!argument_is("mended") || current_el() == 3) {
        WRITE(scr_el3, 0x431);
    }
    return 0;
}
