"""Scales each row of a matrix to unit length."""

import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule
from pycuda.elementwise import ElementwiseKernel

BLOCK = 128

module = SourceModule(
    """
    __global__ void row_lengths(float *lengths, const float *matrix, int cols)
    {
        __shared__ float partial[BLOCK];
        const float *row = matrix + blockIdx.x * cols;
        float sum = 0;
        for (int col = threadIdx.x; col < cols; col += BLOCK)
            sum = hypotf(sum, row[col]);
        partial[threadIdx.x] = sum;
        for (int half = BLOCK / 2; half > 0; half /= 2) {
            __syncthreads();
            if (threadIdx.x < half)
                partial[threadIdx.x] = hypotf(partial[threadIdx.x], partial[threadIdx.x + half]);
        }
        if (threadIdx.x == 0)
            lengths[blockIdx.x] = partial[0];
    }
    """.replace("BLOCK", str(BLOCK))
)
row_lengths = module.get_function("row_lengths")
divide = ElementwiseKernel(
    "float *matrix, const float *lengths, int cols, float least",
    "matrix[i] /= fmaxf(lengths[i / cols], least)",
)


def normalize(matrix, least=1e-6):
    """Returns the scaled rows, and their lengths."""
    rows, cols = matrix.shape
    on_device = gpuarray.to_gpu(matrix)
    lengths = np.empty(rows, np.float32)
    row_lengths(cuda.Out(lengths), on_device, np.int32(cols), block=(BLOCK, 1, 1), grid=(rows, 1))
    divide(on_device, gpuarray.to_gpu(lengths), cols, least)
    return on_device.get(), lengths


if __name__ == "__main__":
    print(*normalize(np.float32([[3, 4], [5, 12]])), sep="\n")
