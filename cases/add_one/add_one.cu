// Two ways to add one to every element.

__global__ void guarded(float* values, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] += 1.0f;
}

__global__ void one_thread_loop(float* values, int n) {
    for (size_t i = 0; i < sizeof(float) * n; ++i) values[i] += 1.0f;
}
