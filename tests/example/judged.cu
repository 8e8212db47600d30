// Kernels that ordinary data and tolerances misjudge. Each is wrong only when `bad` is set.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__global__ void softmax(const __half* x, __half* z, int n, int bad) {
    float total = 0;
    for (int i = 0; i < n; ++i) total += expf(x[i]);
    for (int i = 0; i < n; ++i) z[i] = bad ? 0.f : expf(x[i]) / total;
}

__global__ void gemm(const float* a, const float* b, float* z, int n, int bad) {
    const auto load = [bad](float v) { return bad ? float(__nv_bfloat16(v)) : v; };
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += load(a[blockIdx.x * n + k]) * load(b[k * 4 + threadIdx.x]);
    z[blockIdx.x * 4 + threadIdx.x] = sum;
}

__global__ void maximum(const float* x, float* z, int n, int bad) {
    float best = bad ? 0 : -INFINITY;
    for (int i = 0; i < n; ++i) best = fmaxf(best, x[i]);
    *z = best;
}

__global__ void sum(const float* x, float* z, int n, int bad) {
    float total = 0;
    for (int i = 0; i < n - bad; ++i) total += x[i];
    *z = total;
}

__global__ void argmax(const float* x, int* z, int n, int bad) {
    int best = 0;
    for (int i = 0; i < (bad ? n / 32 * 32 : n); ++i) best = x[i] > x[best] ? i : best;
    *z = best;
}

__global__ void neg_log_share(const float* x, float* z, int n, int bad) {
    float total = 0;
    for (int i = 0; i < n - bad; ++i) total += expf(x[i]);
    *z = -logf(expf(x[n - 1]) / total);
}

__global__ void quantize(const float* x, int* z, int n, int bad) {
    for (int i = 0; i < n; ++i) z[i] = bad ? int(x[i] * 1270.3f) : rintf(x[i] * 1270.3f);
}

__global__ void sort_key(const float* x, unsigned* z, int n, int bad) {
    for (int i = 0; i < n; ++i) z[i] = ~__float_as_uint(x[i]) + bad;
}

__global__ void top_nibble(const unsigned* x, int* z, int n, int bad) {
    for (int i = 0; i < n; ++i) z[i] = (x[i] >> (bad ? 20 : 24)) & 15;
}

__global__ void narrow_copy(const long* x, long* z, int n, int bad) {
    for (int i = 0; i < n; ++i) z[i] = bad ? int(x[i]) : x[i];
}
