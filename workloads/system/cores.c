/* Four cores take turns at a lock and stride through memory, while a timer interrupts the first. Needs --cores 4. */
#include "system.h"

#define CORES 4
#define ROUNDS 400
#define PSCI_CPU_ON 0xc4000003

static uint32_t lock;
static volatile uint64_t total, finished, ticks;
static uint64_t rows[CORES][16 * KIB] UNINITIALISED;

static void acquire(void) {
    uint32_t held;
    __asm__ volatile("sevl; 1: wfe; 2: ldaxr %w0, %1; cbnz %w0, 1b; stxr %w0, %w2, %1; cbnz %w0, 2b"
                     : "=&r"(held), "+Q"(lock)
                     : "r"(1)
                     : "memory");
}

static void release(void) {
    __atomic_store_n(&lock, 0, __ATOMIC_RELEASE);
}

PROFILED static void work(uint64_t core) {
    uint64_t random = core + 1;
    for (int round = 0; round < ROUNDS; round++) {
        for (uint64_t step = next_random(&random) % 16; step > 0; step--) {
            rows[core][next_random(&random) % (16 * KIB)] += step;
        }
        acquire();
        total += core + 1;
        finished += round == ROUNDS - 1;
        release();
    }
}

PROFILED void secondary(void) {
    work(READ(mpidr_el1) % CORES);
    __asm__ volatile("1: wfi; b 1b");
}

extern const char secondary_start[];
__asm__(".text\nsecondary_start: bl prepare_core; bl enable_mmu; b secondary");

static void power_on(uint64_t core) {
    register uint64_t x0 __asm__("x0") = PSCI_CPU_ON;
    register uint64_t x1 __asm__("x1") = core;
    register const char *x2 __asm__("x2") = secondary_start;
    __asm__ volatile("hvc #0" : "+r"(x0), "+r"(x1), "+r"(x2) : : "x3", "memory");
}

static void tick(unsigned intid) {
    ticks += intid == TIMER_INTERRUPT;
    WRITE(cntv_tval_el0, 500);
}

int main(void) {
    catch_exceptions();
    on_interrupt = tick;
    enable_interrupt(TIMER_INTERRUPT, false);
    WRITE(cntv_tval_el0, 500);
    WRITE(cntv_ctl_el0, 1);
    __asm__ volatile("msr daifclr, #2");
    for (uint64_t core = 1; core < CORES; core++) {
        power_on(core);
    }
    work(0);
    while (finished < CORES) {
        __asm__ volatile("wfi");
    }
    report("total", total);
    report("ticks", ticks);
    return 0;
}
