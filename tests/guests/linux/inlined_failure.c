// Fails in a function that the compiler inlines. With -DKEPT, the function also has a copy that nothing calls.
#ifdef __cplusplus
namespace checks {
#endif
#ifndef KEPT
static
#endif
    inline __attribute__((always_inline)) void
    assert_failed(void) {
    __asm__ volatile("nop");
    for (;;) {
    }
}
#ifdef KEPT
extern inline void assert_failed(void);
#endif
#ifdef __cplusplus
}
using namespace checks;
#endif

static volatile int is_bad = BAD;

int main(void) {
    if (is_bad) {
        assert_failed();
    }
    return 0;
}
