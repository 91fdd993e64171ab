// Fails in a function that the compiler inlines. With -DKEPT, the function also has a copy that nothing calls.
// With -DBARE, it is only a loop.
#ifdef __cplusplus
namespace checks {
#endif
#ifndef KEPT
static
#endif
    inline __attribute__((always_inline)) void
    assert_failed(void) {
#ifndef BARE
    __asm__ volatile("nop");
#endif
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
