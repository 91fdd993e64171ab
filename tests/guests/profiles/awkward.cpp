// Control flow that a profiler can get wrong. Each part ends by calling `landmark` straight from `main`.
#include <arm_neon.h>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <stdexcept>
#include <ucontext.h>

#define PROFILED extern "C" __attribute__((noipa))

static volatile int sink;
static std::jmp_buf escape;
static ucontext_t main_context, coroutine_context;
static char coroutine_stack[1 << 16];
static float table[1 << 18];

PROFILED void landmark() {
    sink = 0;
}

PROFILED void tail_callee() {
    sink = 1;
}

PROFILED void tail_caller() {
    tail_callee();
}

PROFILED void recurse(int depth) {
    if (depth > 0)
        recurse(depth - 1);
    sink = depth;
}

PROFILED void jump_out(int depth) {
    if (depth > 0)
        jump_out(depth - 1);
    if (depth == 0)
        std::longjmp(escape, 1);
    sink = depth;
}

namespace parser {
__attribute__((noipa)) void fail(int depth) {
    if (depth == 0)
        throw std::runtime_error("failed");
    fail(depth - 1);
    sink = depth;
}
} // namespace parser

PROFILED void on_signal(int) {
    sink = 2;
}

PROFILED void coroutine_step() {
    sink = 3;
}

PROFILED void coroutine() {
    for (;;) {
        coroutine_step();
        swapcontext(&coroutine_context, &main_context);
    }
}

PROFILED void *worker(void *) {
    recurse(4);
    return nullptr;
}

PROFILED float sum_table() {
    float32x4_t sum = vdupq_n_f32(0);
    for (size_t i = 0; i < sizeof table / sizeof *table; i += 1024) {
        sum = vaddq_f32(sum, vld1q_f32(table + i)); // the user's line
    }
    return vaddvq_f32(sum);
}

extern "C" void bare_label();
asm(".text\n.globl bare_label\nbare_label: nop\nnop\nret");

int main(int, char **argv) {
    tail_caller();
    landmark();

    recurse(9);
    landmark();

    if (setjmp(escape) == 0)
        jump_out(5);
    landmark();

    try {
        parser::fail(3);
    } catch (const std::exception &) {
    }
    landmark();

    std::signal(SIGUSR1, on_signal);
    std::raise(SIGUSR1);
    landmark();

    getcontext(&coroutine_context);
    coroutine_context.uc_stack = {coroutine_stack, 0, sizeof coroutine_stack};
    makecontext(&coroutine_context, coroutine, 0);
    for (int i = 0; i < 3; i++) {
        swapcontext(&main_context, &coroutine_context);
    }
    landmark();

    pthread_t thread;
    pthread_create(&thread, nullptr, worker, nullptr);
    pthread_join(thread, nullptr);
    landmark();

    table[0] = std::strlen(argv[0]);
    sink = sum_table();
    bare_label();
    std::puts("done");
    landmark();
}
