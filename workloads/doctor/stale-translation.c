/* A mapping is taken away with a `tlbi` whose operand is not shifted, so the TLB keeps it and a stray load succeeds. */
#include "coherence.h"

static volatile uint64_t secret = 42;

int main(void) {
    volatile uint64_t *window = alias_of(&secret, CACHED_ALIAS);
    uint64_t operand = argument_is("mended") ? (uintptr_t)window >> 12 : (uintptr_t)window;
    catch_exceptions();
    report("mapped", *window);
    *alias_descriptor() = 0;
    __asm__ volatile("dsb ishst; tlbi vae1is, %0; dsb ish; isb" : : "r"(operand) : "memory");
    (void)*window;
    return 0;
}
