/* Runs each routine of probes.S between markers, from a known state of the caches.
 *   pmusim run workloads/counts/events.elf --cores 2 --from marker --until marker */
#include "probes.h"
#include "system.h"

static UNINITIALISED char buffer[10 * MIB];

static void nothing(void) {}

static void empty_data_caches(void) {
    /* A write of less than a line ends write streaming. */
    ((volatile char *)buffer)[sizeof buffer - 1] = 0;
    __asm__ volatile("dsb sy" : : : "memory");
    for (uint64_t level = 0; level < 2; level++) {
        WRITE(csselr_el1, level << 1);
        uint64_t geometry = READ(ccsidr_el1);
        uint32_t last_way = geometry >> 3 & 0x3ff, last_set = geometry >> 13 & 0x7fff;
        for (uint64_t way = 0; way <= last_way; way++) {
            for (uint64_t set = 0; set <= last_set; set++) {
                __asm__ volatile("dc cisw, %0" : : "r"(way << __builtin_clz(last_way) | set << 6 | level << 1));
            }
        }
        __asm__ volatile("dsb sy" : : : "memory");
    }
}

static void forget_code(void) {
    __asm__ volatile("ic iallu; tlbi vmalle1; dsb sy; isb");
}

static void write_lines(void) {
    for (int line = 0; line < 128; line++) {
        ((volatile char *)buffer)[line * 5 * LINE_BYTES] = 0;
    }
}

static void hand_lines_to_core_1(void) {
    empty_data_caches();
    run_on_core(1, write_lines);
}

/* The first, unrecorded call brings the routine's code in. */
PROFILED static void measure(probe *routine, volatile void *memory, void (*prepare)(void)) {
    routine((void *)memory);
    prepare();
    __asm__ volatile("dsb sy; isb; hint #126" : : : "memory");
    routine((void *)memory);
    __asm__ volatile("hint #127" : : : "memory");
}

int main(void) {
    catch_exceptions();
    measure(lines_from_memory, buffer, empty_data_caches);
    measure(lines_from_another_core, buffer, hand_lines_to_core_1);
    measure(sequential_lines, buffer, empty_data_caches);
    measure(dirty_lines, buffer, empty_data_caches);
    measure(fill_lines, buffer, empty_data_caches);
    measure(uncached_words, UNCACHED, nothing);
    measure(scattered_code, buffer, forget_code);

    static probe *const warm[] = {short_loop,      long_loop,   cached_words,       memory_instructions,
                                  scattered_pages, loop_exits,  random_jumps,       multiply_chain,
                                  pointer_chain,   float_chain, system_instructions};
    for (size_t index = 0; index < sizeof warm / sizeof *warm; index++) {
        measure(warm[index], buffer, nothing);
    }

    enable_interrupt(0, false);
    measure(self_irqs, buffer, nothing);
    enable_interrupt(0, true);
    measure(self_fiqs, buffer, nothing);
    return 0;
}
