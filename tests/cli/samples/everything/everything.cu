// All that an export has to carry over. The kernels are right unless SKIP_LAST_ROW is defined.
#include <cuda_fp16.h>
#include <util/shapes.cuh>
/*
#include "include/util/limits.cuh"
*/
#include "include/util/limits.cuh"

__constant__ float weights[TAPS];

namespace rows {
template <class T, int BLOCK>
static __global__ void sum(Matrix matrix, T scale, Summary* summaries, const int* unused) {
    const int row = blockIdx.x * BLOCK + threadIdx.x;
    if (row >= matrix.rows - SKIP_LAST_ROW || matrix.tag != 7 || unused) return;
    double sum = FROM_OPTIONS;
    for (int col = 0; col < matrix.cols; ++col) sum += matrix.values[col * matrix.rows + row] * weights[col % TAPS];
    summaries[row] = {short(row), sum * scale};
}
}  // namespace rows

__global__ void halve(const float* x, __half* halves, long long n, __half factor, int* count) {
    extern __shared__ float staged[];
    staged[threadIdx.x] = threadIdx.x < n ? x[threadIdx.x] : 0;
    if (threadIdx.x < n) halves[threadIdx.x] = __float2half(staged[threadIdx.x] * __half2float(factor));
    if (threadIdx.x == 0) *count = n;
}

void defined_in_another_file();

int main() {
    defined_in_another_file();
    halve<<<1, 1>>>(nullptr, nullptr, 0, __half(), nullptr);
    return 0;
}
