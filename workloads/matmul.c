/* One matrix multiply. The Makefile builds it twice, renaming matmul_naive or matmul_blocked to matmul. */
#include "matrix.h"

int main(void) {
    fill_matrices();
    matmul();
    report("checksum", matrix_checksum());
    return 0;
}
