/* Five phases, each slow for a different reason. */
#include "matrix.h"

#define NODES (4 * MIB / LINE_BYTES)
#define FLIPS 500000
#define COPY_BYTES (4 * MIB)
#define COPIES 4

struct node {
    struct node *next;
} __attribute__((aligned(LINE_BYTES)));

struct pair {
    uint64_t low, high;
};

static UNINITIALISED struct node nodes[NODES];
static UNINITIALISED struct pair source[COPY_BYTES / sizeof(struct pair)];
static UNINITIALISED struct pair destination[COPY_BYTES / sizeof(struct pair)];

/* Links every node into one ring, in an order that the prefetcher cannot follow. */
PROFILED static void link_nodes(void) {
    /* With these constants, the generator visits every index once. */
    for (uint64_t index = 0; index < NODES; index++) {
        nodes[index].next = &nodes[(index * 25173 + 13849) % NODES];
    }
}

/* Each load misses both caches, and nothing can start until it returns. */
PROFILED static uint64_t pointer_chase(void) {
    uint64_t steps = 1;
    for (struct node *node = nodes[0].next; node != &nodes[0]; node = node->next) {
        steps++;
    }
    return steps;
}

/* Half of these branches are mispredicted. */
PROFILED static uint64_t unpredictable_branches(void) {
    uint64_t state = 1;
    volatile uint64_t heads = 0;
    for (int flip = 0; flip < FLIPS; flip++) {
        if (next_random(&state) & 1) {
            heads++;
        }
    }
    return heads;
}

PROFILED static void fill_source(void) {
    for (uint64_t index = 0; index < sizeof source / sizeof *source; index++) {
        source[index] = (struct pair){index, ~index};
    }
}

/* The prefetcher runs ahead of the loads, the stores bypass the caches, and the bus sets the pace. */
PROFILED static void streaming_copy(struct pair *to, const struct pair *from, size_t bytes) {
    for (size_t index = 0; index < bytes / sizeof *from; index++) {
        to[index] = from[index];
    }
}

int main(void) {
    fill_matrices();
    matmul_naive();
    uint64_t naive = matrix_checksum();
    report("naive matrix multiply, checksum", naive);

    fill_matrices();
    matmul_blocked();
    uint64_t blocked = matrix_checksum();
    report("blocked matrix multiply, checksum", blocked);

    link_nodes();
    report("pointer chase, nodes", pointer_chase());

    report("unpredictable branches, heads", unpredictable_branches());

    fill_source();
    for (int copy = 0; copy < COPIES; copy++) {
        streaming_copy(destination, source, COPY_BYTES);
    }
    report("streaming copy, bytes", COPIES * COPY_BYTES);

    return naive != blocked;
}
