/* Cache maintenance, a second mapping of RAM, and the engine of `devices.dma={type: simple-dma, base: 0x0b000000}`. */
#pragma once

#include "system.h"

#define DC(operation, address) __asm__ volatile("dc " #operation ", %0; dsb sy" : : "r"(address) : "memory")
#define FLUSH_TLB() __asm__ volatile("dsb ishst; tlbi vmalle1is; dsb ish; isb" : : : "memory")

#define LINE_ALIGNED __attribute__((aligned(LINE_BYTES)))

/* A block of 1 GiB that EL1 may read, write and run, with each of the attributes in runtime/mmu.c. */
enum alias { DEVICE_ALIAS = 0x40000701, CACHED_ALIAS = 0x40000705, UNCACHED_ALIAS = 0x40000709 };

/* The first-level descriptor for the third GiB. */
static inline volatile uint64_t *alias_descriptor(void) {
    return (volatile uint64_t *)READ(ttbr0_el1) + 2;
}

/* Maps RAM there, and gives the second address of `place`. */
static inline void *alias_of(const volatile void *place, enum alias kind) {
    *alias_descriptor() = kind;
    FLUSH_TLB();
    return (void *)((uintptr_t)place + (1UL << 30));
}

struct dma {
    uint32_t source[2], destination[2], length, control, status;
};
#define DMA ((volatile struct dma *)0x0b000000)
#define DMA_START 1
#define DMA_BUSY 1

static inline void copy_by_dma(volatile void *to, const volatile void *from, uint32_t bytes) {
    DMA->source[0] = (uintptr_t)from;
    DMA->destination[0] = (uintptr_t)to;
    DMA->length = bytes;
    DMA->control = DMA_START;
    while (DMA->status & DMA_BUSY) {
    }
}
