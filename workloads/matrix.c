#include "matrix.h"

#define TILE 32

UNINITIALISED float matrix_a[N][N], matrix_b[N][N], matrix_c[N][N];

PROFILED void fill_matrices(void) {
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < N; j++) {
            matrix_a[i][j] = (i + j) % 7;
            matrix_b[i][j] = (i * j) % 5;
            matrix_c[i][j] = 0;
        }
    }
}

/* Walks down a column of B, using 4 bytes of each cache line. The line is gone before the next column wants it. */
PROFILED void matmul_naive(void) {
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < N; j++) {
            float sum = matrix_c[i][j];
            for (int k = 0; k < N; k++) {
                sum += matrix_a[i][k] * matrix_b[k][j];
            }
            matrix_c[i][j] = sum;
        }
    }
}

/* The same arithmetic, finishing with one tile of B while it is still in the cache. */
PROFILED void matmul_blocked(void) {
    for (int tile_k = 0; tile_k < N; tile_k += TILE) {
        for (int tile_j = 0; tile_j < N; tile_j += TILE) {
            for (int i = 0; i < N; i++) {
                for (int j = tile_j; j < tile_j + TILE; j++) {
                    float sum = matrix_c[i][j];
                    for (int k = tile_k; k < tile_k + TILE; k++) {
                        sum += matrix_a[i][k] * matrix_b[k][j];
                    }
                    matrix_c[i][j] = sum;
                }
            }
        }
    }
}

PROFILED uint64_t matrix_checksum(void) {
    uint64_t sum = 0;
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < N; j++) {
            sum += (uint64_t)matrix_c[i][j] * (i + 2 * j);
        }
    }
    return sum;
}
