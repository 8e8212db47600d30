"""Our saxpy and matmul in OpenCL, for Oclgrind. Prints the processor seconds of one launch."""

import sys
import time

import numpy as np
import pyopencl as cl

_SOURCE = """
kernel void saxpy(global const float* x, global const float* y, global float* z, int n) {
    const int i = get_global_id(0);
    if (i < n) z[i] = 2.5f * x[i] + y[i];
}

kernel void tiled_matmul(global const float* a, global const float* b, global float* c, int n) {
    local float left[16][16], right[16][16];
    const int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int tile = 0; tile < n; tile += 16) {
        left[y][x] = row < n && tile + x < n ? a[row * n + tile + x] : 0;
        right[y][x] = column < n && tile + y < n ? b[(tile + y) * n + column] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; ++k) sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < n && column < n) c[row * n + column] = sum;
}
"""


def main(name: str, n: int) -> None:
    shape, block = ((n,), (256,)) if name == "saxpy" else ((n, n), (16, 16))
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    kernel = cl.Kernel(cl.Program(context, _SOURCE).build(), name)
    x, y, z = np.random.default_rng(0).random((3, *shape), np.float32)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in (x, y, z)]
    start = time.process_time()
    kernel(queue, shape, block, *buffers, np.int32(n))
    queue.finish()
    print(time.process_time() - start)
    cl.enqueue_copy(queue, z, buffers[2])
    assert np.allclose(z, 2.5 * x + y if name == "saxpy" else x @ y)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
