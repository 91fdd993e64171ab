/* A packet goes to a DMA engine while it is still in the data cache. */
#include "coherence.h"

static volatile uint64_t packet[8] LINE_ALIGNED;

int main(void) {
    DC(cvac, packet);
    packet[3] = 1500;
    if (argument_is("mended")) {
        DC(cvac, packet);
    }
    copy_by_dma(UNCACHED, packet, sizeof packet);
    report("sent", UNCACHED[3]);
    return 0;
}
