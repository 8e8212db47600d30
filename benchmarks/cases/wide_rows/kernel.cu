// Each write lands on another page, which would cost the most if the buffers had memory.
__global__ void transpose_rows(const float* x, const int* order, float* y, size_t rows, size_t cols) {
    for (size_t c = threadIdx.x; c < cols; c += blockDim.x) y[c * rows + blockIdx.x] = x[order[blockIdx.x] * cols + c];
}
