// C = A * B for square integer matrices, one thread for each result.
__global__ void square_matmul(const int* A, const int* B, int* C, int width) {
#ifdef REPAIRED
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= width || col >= width) return;
#else
    const int row = threadIdx.y, col = threadIdx.x;
#endif
    int sum = 0;
    for (int k = 0; k < width; ++k) sum += A[row * width + k] * B[k * width + col];
    C[row * width + col] = sum;
}
