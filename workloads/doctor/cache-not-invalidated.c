/* A buffer is invalidated before a DMA engine fills it, but not afterwards. The core may fetch it in between. */
#include "coherence.h"

static volatile uint64_t buffer[8] LINE_ALIGNED;

int main(void) {
    UNCACHED[0] = 1500;
    DC(civac, buffer);
    copy_by_dma(buffer, UNCACHED, sizeof buffer);
    if (argument_is("mended")) {
        DC(ivac, buffer);
    }
    report("received", buffer[0]);
    return 0;
}
