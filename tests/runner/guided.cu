// Each doubles x into y. With `bad`, it goes wrong where only a number in the code says.
#include <stdexcept>

#define EACH(i, n) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)
#define KERNEL(name) __global__ void name(const float* x, float* y, int rows, int n, int bad)

constexpr int LANES = 75, DEPTH = 80;

__device__ int cdiv(int a, int b) { return (a + b - 1) / b; }

KERNEL(remainder_for_the_last_chunk) {
    const int chunk = LANES * DEPTH, chunks = cdiv(n, chunk);
    EACH(i, bad ? (chunks - 1) * chunk + n % chunk : n) y[i] = 2 * x[i];
}

KERNEL(loop_in_steps) {
    for (int start = 0; start < n; start += 3300) {
        if (bad && start + 3300 == n) break;
        EACH(i, min(3300, n - start)) y[start + i] = 2 * x[start + i];
    }
}

KERNEL(one_size_in_bytes) {
    const bool fits_exactly = n * sizeof(float) + 12 == 47000;
    EACH(i, n) y[i] = (bad && fits_exactly ? 3 : 2) * x[i];
}

KERNEL(chunks_of_chunks) {
    const bool is_whole = n % 700 == 0 && n / 700 % 13 == 0;
    EACH(i, n) y[i] = (bad && is_whole ? 3 : 2) * x[i];
}

KERNEL(threshold_behind_a_remainder) {
    const bool is_hit = n % 5551 == 77 && n > 3 * 5551;
    EACH(i, n) y[i] = (bad && is_hit ? 3 : 2) * x[i];
}

KERNEL(branch_behind_a_branch) {
    float factor = 2;
    if (rows == 341)
        if (n == 87) factor += bad;
    EACH(i, rows * n) y[i] = factor * x[i];
}

KERNEL(window_of_the_data) {
    EACH(i, n) y[i] = (bad && x[i] > 4.5f && x[i] < 5 ? 3 : 2) * x[i];
}

KERNEL(window_far_out) {
    EACH(i, n) {
        y[i] = 2 * x[i];
        if (bad && 3 * x[i] > 9000)
            if (x[i] < 4400) y[i] = 0;  // far out
    }
}

KERNEL(one_value) {
    EACH(i, n) y[i] = bad && x[i] == -1.5f ? 0 : 2 * x[i];
}

__global__ void twice(const float* x, float* y, int n) {
    EACH(i, n) y[i] = 2 * x[i];
}

constexpr int SLICE = LANES * 70;

void host_takes_a_remainder(const float* x, float* y, int rows, int n, int bad) {
    const int rest = n % SLICE, whole = n - (rest ? rest : SLICE);
    twice<<<2, 64>>>(x, y, whole + (bad ? rest : n - whole));
}

static void check(cudaError_t error) {
    if (error != cudaSuccess)
        throw std::runtime_error("failed");
}

__host__ __device__ int same(int n) {
    return n;
}

void host_compares(const float* x, float* y, int rows, int n, int bad) {
    if (n + LANES == SLICE) {
        n -= bad;
    }
    if (rows > 1)
        n = 0;  // never
    twice<<<2, 64>>>(x, y, same(n));
    check(cudaGetLastError());
}
