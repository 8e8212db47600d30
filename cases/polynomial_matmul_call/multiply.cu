// The launch of the report.
#include "../polynomial_matmul/polynomial_matmul.cu"

void multiply(Matrix A, Matrix B, Matrix C, int p) {
    const dim3 block(16, 16);
#ifdef REPAIRED
    const dim3 grid((C.width / p + block.x - 1) / block.x, (C.height + block.y - 1) / block.y);
#else
    const dim3 grid(C.width / block.x / p, C.height / block.y * p);
#endif
    polynomial_matmul<<<grid, block>>>(A, B, C, p);
}
