#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define EACH(i, n) for (int i = threadIdx.x; i < (n); i += blockDim.x)

// z[i] = x[i] * sin(i * 10000 ** (-1 / 24))
template <typename Out, int BASE = 10000>
__global__ void wave(const float* x, Out* z, int n) {
    EACH(i, n) z[i] = x[i] * sinf(i * powf(BASE, -1.f / 24));
}

__global__ void wave_of_one_product(const float* x, float* z, int n) {
    EACH(i, n) z[i] = x[i] * sinf(i * 0.6812920690579612f);
}

__global__ void wave_with_one_slip(const float* x, float* z, int n) {
    EACH(i, n) z[i] = x[i] * sinf(i * 0.6812920690579612f) + (i == 5 ? 1e-3f : 0);
}

__global__ void wave_of_a_half_factor(const float* x, float* z, int n) {
    EACH(i, n) z[i] = x[i] * __half2float(__float2half(sinf(i * 0.6812920690579612f)));
}

__global__ void dot_in_bfloat16(const float* x, float* z, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += __bfloat162float(__float2bfloat16(x[i])) * (i % 7);
    z[0] = sum;
}

__global__ void sum_but_one(const float* x, float* z, int n) {
    float sum = 0;
    for (int i = 0; i < n - 1; i++) sum += x[i];
    z[0] = sum;
}

__global__ void mean_square_in_half(const float* x, float* z, int n) {
    __half sum = 0;
    for (int i = 0; i < n; i++) sum = __hadd(sum, __float2half(x[i] * x[i]));
    z[0] = __half2float(sum) / n;
}

__global__ void variance_that_cancels(const float* x, float* z, int n) {
    float sum = 0, squares = 0;
    for (int i = 0; i < n; i++) {
        float value = 100 + x[i] / 100;
        sum += value, squares += value * value;
    }
    z[0] = squares / n - sum / n * (sum / n);
}

__global__ void variance_of_a_sample(const float* x, float* z, int n) {
    float sum = 0, squares = 0;
    for (int i = 0; i < n; i++) sum += x[i], squares += x[i] * x[i];
    z[0] = (squares - sum * sum / n) / (n - 1);
}

// Fused, as a GPU's compiler has it without being asked.
__global__ void fused_variance(const float* x, float* z, int n) {
    float sum = 0, squares = 0;
    for (int i = 0; i < n; i++) sum += x[i], squares = fmaf(x[i], x[i], squares);
    z[0] = fmaf(-sum / n, sum / n, squares / n);
}
