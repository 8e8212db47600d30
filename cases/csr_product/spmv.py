"""A PyCUDA module, as a project might have it. The case reads KERNEL from it without importing it."""

import numpy as np
from pycuda import gpuarray
from pycuda.compiler import SourceModule

KERNEL = """
// y = A * x for A in compressed sparse rows, with one warp for each row.
__global__ void csr_product(int rows, const int* starts, const int* columns, const float* values,
                            const float* x, float* y) {
    const int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= rows) return;
    float sum = 0.0f;
    for (int k = starts[row] + lane; k < starts[row + 1]; k += 32) sum += values[k] * x[columns[k]];
    for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(0xffffffffu, sum, step);
    if (lane == 0) y[row] = sum;
}
"""


def multiply(starts, columns, values, x):
    rows = len(starts) - 1
    y = gpuarray.empty(rows, np.float32)
    kernel = SourceModule(KERNEL).get_function("csr_product")
    kernel(np.int32(rows), starts, columns, values, x, y, block=(128, 1, 1), grid=((rows + 3) // 4, 1))
    return y
