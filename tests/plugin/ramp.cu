__global__ void ramp(int n, float* z) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) z[i] = i;
}

__global__ void unguarded_ramp(int n, float* z) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x < n) z[i] = i;
}
