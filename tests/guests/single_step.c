// Runs one instruction at a time under qemu-aarch64: reads states from standard input, writes what became of each.
//
// The instruction lies alone in a page of undefined words, with nothing executable in reach of a branch. So a signal
// follows it whatever it does, and the handler swaps the interrupted state for the next one.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

// These and `struct state` mirror tests/e2e/instructions/state.rs.
#define CODE 0x2340001800ul
#define WINDOW 0x2340200f80ul
#define WINDOW_BYTES 256
#define LITERAL_REACH 0x101000ul

#define PAGE 4096ul

struct state {
    uint64_t v[32][2];
    uint64_t x[31], sp, pc;
    uint32_t word, signal, nzcv, fpcr, fpsr, padding;
    uint8_t memory[WINDOW_BYTES];
};

static void map(uint64_t start, uint64_t bytes) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    if (mmap((void *)start, bytes, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED) {
        perror("mmap");
        exit(1);
    }
}

static void save(struct state *state, const mcontext_t *context) {
    const struct fpsimd_context *fp = (const void *)context->__reserved;
    memcpy(state->v, fp->vregs, sizeof state->v);
    memcpy(state->x, context->regs, sizeof state->x);
    memcpy(state->memory, (void *)WINDOW, WINDOW_BYTES);
    state->sp = context->sp;
    state->pc = context->pc;
    state->nzcv = context->pstate & 0xf0000000;
    state->fpcr = fp->fpcr;
    state->fpsr = fp->fpsr;
}

static void load(const struct state *state, mcontext_t *context) {
    struct fpsimd_context *fp = (void *)context->__reserved;
    memcpy(fp->vregs, state->v, sizeof state->v);
    memcpy(context->regs, state->x, sizeof state->x);
    memcpy((void *)WINDOW, state->memory, WINDOW_BYTES);
    context->sp = state->sp;
    context->pc = CODE;
    context->pstate = state->nzcv;
    fp->fpcr = state->fpcr;
    fp->fpsr = state->fpsr;
    uint32_t *code = (uint32_t *)CODE;
    if (*code != state->word) {
        *code = state->word;
        __builtin___clear_cache((char *)code, (char *)(code + 1));
    }
}

static void swap_state(int signal, siginfo_t *info, void *interrupted) {
    (void)info;
    static struct state state;
    mcontext_t *context = &((ucontext_t *)interrupted)->uc_mcontext;
    if (signal != SIGUSR1) {
        save(&state, context);
        state.signal = signal;
        fwrite(&state, sizeof state, 1, stdout);
    }
    if (fread(&state, sizeof state, 1, stdin) != 1) {
        exit(0);
    }
    load(&state, context);
}

int main(void) {
    uint64_t code_page = CODE & -PAGE, literals = code_page - LITERAL_REACH;
    map(WINDOW & -PAGE, 2 * PAGE);
    map(literals, 2 * LITERAL_REACH + PAGE);
    for (uint64_t address = literals; address < code_page + PAGE + LITERAL_REACH; address += 8) {
        *(uint64_t *)address = (address & -PAGE) == code_page ? 0 : address * 0x9e3779b97f4a7c15;
    }
    mprotect((void *)code_page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);

    static char stack[1 << 16], input[1 << 18], output[1 << 18];
    setvbuf(stdin, input, _IOFBF, sizeof input);
    setvbuf(stdout, output, _IOFBF, sizeof output);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = swap_state, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    const int signals[] = {SIGILL, SIGTRAP, SIGBUS, SIGSEGV, SIGUSR1};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        sigaction(signals[i], &action, NULL);
    }
    raise(SIGUSR1);
    return 1;
}
