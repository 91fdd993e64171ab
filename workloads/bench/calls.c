/* Short calls: recursion, and leaves reached through a table. The argument is about the millions of instructions. */
#include "runtime.h"

PROFILED static uint64_t fibonacci(uint64_t n) {
    if (n < 2) {
        return n;
    }
    /* Going through memory keeps the compiler from turning the second call into a loop. */
    volatile uint64_t sum = fibonacci(n - 1) + fibonacci(n - 2);
    return sum;
}

PROFILED static uint64_t add(uint64_t value) {
    return value + 7;
}

PROFILED static uint64_t rotate(uint64_t value) {
    return value << 5 | value >> 59;
}

PROFILED static uint64_t multiply(uint64_t value) {
    return value * 25173;
}

PROFILED static uint64_t dispatch(uint64_t value) {
    static uint64_t (*const steps[])(uint64_t) = {add, rotate, multiply, add};
    for (int step = 0; step < 60000; step++) {
        value = steps[step % 4](value);
    }
    return value;
}

int main(void) {
    uint64_t result = 0;
    for (uint64_t rounds = numeric_argument(20); rounds > 0; rounds--) {
        result = dispatch(result + fibonacci(20));
    }
    report("result", result);
    return 0;
}
