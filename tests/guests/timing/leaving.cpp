// Leaves `chosen` in the way that the argument names. `inside` runs during its calls, and `outside` between them.
#include <csetjmp>
#include <string_view>
#include <ucontext.h>

#define SEPARATE extern "C" __attribute__((noipa))

static std::string_view way;
static std::jmp_buf landing;
static ucontext_t caller, coroutine;
static volatile int sink;

SEPARATE void inside() {
    sink = 1;
}

SEPARATE void outside() {
    sink = 2;
}

SEPARATE void fail() {
    throw 1;
}

SEPARATE void chosen() {
    if (way.ends_with("throw")) {
        inside();
        fail();
    } else if (way.ends_with("longjmp")) {
        inside();
        std::longjmp(landing, 1);
    } else if (way == "catch") {
        try {
            fail();
        } catch (int) {
        }
    } else if (way == "yield") {
        swapcontext(&coroutine, &caller);
    } else if (way == "resume") {
        swapcontext(&caller, &coroutine);
    }
    inside();
}

SEPARATE void between() {
    chosen();
    sink = 3;
}

SEPARATE void generate() {
    for (;;) {
        swapcontext(&coroutine, &caller);
    }
}

int main(int, char **arguments) {
    char local_stack[1 << 16];
    getcontext(&coroutine);
    coroutine.uc_stack = {local_stack, 0, sizeof local_stack};
    makecontext(&coroutine, generate, 0);
    way = arguments[1];
    for (volatile int round = 0; round < 3; round = round + 1) {
        if (way == "yield") {
            static char stack[1 << 16];
            getcontext(&coroutine);
            coroutine.uc_stack = {stack, 0, sizeof stack};
            coroutine.uc_link = &caller;
            makecontext(&coroutine, between, 0);
            swapcontext(&caller, &coroutine);
            swapcontext(&caller, &coroutine);
        } else if (setjmp(landing) == 0) {
            try {
                way.starts_with("far-") ? between() : chosen();
            } catch (int) {
            }
        }
        outside();
    }
}
