// Read from its file by script.py.
__constant__ float bias;
__device__ int calls;

__global__ void add_bias(float* y, int n) {
    if (!threadIdx.x) calls++;
    if (threadIdx.x < n) y[threadIdx.x] += bias * calls;  // in_a_file
}
