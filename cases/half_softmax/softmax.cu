// The softmax of each row, stored in float16 and computed in float32. One warp takes one row.
#include <cuda_fp16.h>

template <class Op>
__device__ float across_warp(float value, Op op) {
    for (int step = 16; step > 0; step /= 2) value = op(value, __shfl_xor_sync(0xffffffffu, value, step));
    return value;
}

__global__ void softmax(const __half* x, __half* y, int rows, int cols) {
    const int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows) return;  // Whole warps leave together.
    x += static_cast<size_t>(row) * cols;
    y += static_cast<size_t>(row) * cols;

    float peak = -INFINITY;
    for (int c = threadIdx.x; c < cols; c += 32) peak = fmaxf(peak, __half2float(x[c]));
    peak = across_warp(peak, [](float a, float b) { return fmaxf(a, b); });

    float sum = 0.0f;
    for (int c = threadIdx.x; c < cols; c += 32) sum += expf(__half2float(x[c]) - peak);
    sum = across_warp(sum, [](float a, float b) { return a + b; });

    for (int c = threadIdx.x; c < cols; c += 32) y[c] = __float2half(expf(__half2float(x[c]) - peak) / sum);
}
