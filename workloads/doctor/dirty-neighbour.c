/* A counter shares a cache line with a DMA buffer, and changes just before the buffer is invalidated. */
#include "coherence.h"

static volatile struct {
    uint64_t buffer[4];
    uint64_t beside;
    uint64_t apart LINE_ALIGNED;
} port LINE_ALIGNED;

int main(void) {
    volatile uint64_t *transfers = argument_is("mended") ? &port.apart : &port.beside;
    DC(civac, port.buffer);
    copy_by_dma(port.buffer, UNCACHED, sizeof port.buffer);
    *transfers = 1;
    DC(ivac, port.buffer);
    report("transfers", *transfers);
    return 0;
}
