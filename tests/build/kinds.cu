// Kernels and variables of every kind that a case can name.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

struct Pair {
    char tag;
    double* values;
};
struct Opaque;
enum class Mode : unsigned char { fast };

#define DEFINE_FILL(name, T) \
    __global__ void name(T* target) { *target = 1; }

extern "C" __global__ void plain(const float* __restrict__ x, size_t n, bool, Mode mode, __half scale) {}

// __global__ void commented_out(int n) {}
#if 0
__global__ void disabled(int n) {}
#endif

namespace outer::inner {
__constant__ short table[3][2];

template <class T, int BLOCK = 64>
__global__ void tiled(T* x, Pair pair);

template <class T, int BLOCK>
static __device__ int twice() { return 2 * BLOCK; }

template <class T, int BLOCK>
__global__ void __launch_bounds__(BLOCK) tiled(T* x, Pair pair) {
    __shared__ T tile[BLOCK];
    tile[threadIdx.x] = x[table[0][0]];
    printf("} __global__ void quoted() {");
    x[0] = tile[0];
}

template __global__ void tiled<int, 32>(int*, Pair);
}  // namespace outer::inner

namespace {
__global__ void hidden(const float4* vectors, __nv_bfloat162* pairs, void* bytes, Opaque*, int rows[][4]) {}
}  // namespace

DEFINE_FILL(fill, ELEMENT)

__global__ void overloaded(int) {}
__global__ void overloaded(float) {}

__device__ void helper() {}

int main() { fill<<<1, 1>>>(nullptr); }
