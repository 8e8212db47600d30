// Small kernels for what a case can say about buffers, arguments and results.
__global__ void copy_first(const int* x, int* z, int count) {
    if (threadIdx.x < count) z[threadIdx.x] = x[threadIdx.x];
}

__global__ void scribble(float* x, float* z, int where) {
    z[threadIdx.x] = x[threadIdx.x];
    if (threadIdx.x == where) x[where] = 100;
}

struct Scaled {
    char shift;
    const float* values;
    double factor;
};
__constant__ float offsets[4];
__device__ int calls = 3;

namespace shapes {
template <int N>
__global__ void apply(bool negate, Scaled in, float* z) {
    for (int i = 0; i < N; ++i) z[i] = (negate ? -1 : 1) * (in.values[i] * in.factor + in.shift) + offsets[i] + calls;
    ++calls;
}
}

__global__ void __launch_bounds__(64) bounded(float* z) {
    extern __shared__ float room[];
    room[threadIdx.x] = 1;
    if (!threadIdx.x && !blockIdx.y) *z = room[0];
}
