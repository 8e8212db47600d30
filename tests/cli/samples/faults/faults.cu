// The largest element, by a kernel with one fault or another.
__global__ void largest(const float* x, int n, int fault, float* result) {
    __shared__ float best;
    if (fault == 3) best = threadIdx.x;
    if (threadIdx.x > 0) return;
    best = fault == 1 ? 0.0f : x[0];
    for (int i = 0; i < n + (fault == 2); ++i) best = fmaxf(best, x[i]);
    *result = best;
}
