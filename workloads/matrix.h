#pragma once

#include "runtime.h"

/* Each matrix is 64 KiB: twice the L1 data cache. */
#define N 128

extern float matrix_a[N][N], matrix_b[N][N], matrix_c[N][N];

/* Fills A and B with small whole numbers, whose products add up exactly in any order, and clears C. */
void fill_matrices(void);
/* Both add A times B to C. */
void matmul_naive(void);
void matmul_blocked(void);
uint64_t matrix_checksum(void);
