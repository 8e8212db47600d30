// *total += the sum of x: a grid-stride loop, shuffles within each warp, and one atomic for each block.
namespace reduce {

template <class T>
__device__ T warp_sum(T value) {
    for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(0xffffffffu, value, step);
    return value;
}

template <class T, int BLOCK>
__global__ void sum(const T* x, T* total, int n) {
    constexpr int WARPS = BLOCK / 32;
    __shared__ T per_warp[WARPS];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;

    T value = 0;
    for (int i = blockIdx.x * BLOCK + threadIdx.x; i < n; i += gridDim.x * BLOCK) value += x[i];
    value = warp_sum(value);
    if (lane == 0) per_warp[warp] = value;
    __syncthreads();

    if (warp != 0) return;
    value = warp_sum(lane < WARPS ? per_warp[lane] : T(0));
    if (lane == 0) atomicAdd(total, value);
}

}  // namespace reduce
