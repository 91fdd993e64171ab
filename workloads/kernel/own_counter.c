/* A Linux program that opens a perf event and reads its counter with no system call.
 * It needs `sysctl kernel.perf_user_access=1`. */
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WANT_USER_ACCESS 2

int main(void) {
    struct perf_event_attr event = {
        .size = sizeof event,
        .type = PERF_TYPE_HARDWARE,
        .config = PERF_COUNT_HW_INSTRUCTIONS,
        .config1 = WANT_USER_ACCESS,
        .exclude_kernel = 1,
    };
    int descriptor = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    struct perf_event_mmap_page *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, descriptor, 0);
    if (page == MAP_FAILED || page->index == 0) {
        fputs("the kernel did not grant user access\n", stderr);
        return 1;
    }
    uint64_t counter = page->index - 1;
    __asm__ volatile("msr pmselr_el0, %0; isb" : : "r"(counter));
    /* From one read to the next are 2000 instructions and the second read. */
    uint64_t before, after, turns = 1000;
    __asm__ volatile("mrs %0, pmxevcntr_el0; 1: subs %2, %2, #1; b.ne 1b; mrs %1, pmxevcntr_el0"
                     : "=&r"(before), "=r"(after), "+r"(turns)
                     :
                     : "cc");
    printf("instructions: %u\n", (uint32_t)(after - before));
    return 0;
}
