// Copies the positive elements of x to the front of kept, in their order: count, scan, scatter.
__device__ bool is_kept(const float* x, int i, int n) { return i < n && x[i] > 0.0f; }

__global__ void count_blocks(const float* x, int n, int* offsets) {
    const int count = __syncthreads_count(is_kept(x, blockIdx.x * blockDim.x + threadIdx.x, n));
    if (threadIdx.x == 0) offsets[blockIdx.x] = count;
}

// One warp turns the blocks' counts into their offsets, 32 at a time.
__global__ void scan_counts(int* offsets, int blocks, int* total) {
    int carried = 0;
    for (int first = 0; first < blocks; first += 32) {
        const int i = first + threadIdx.x;
        const int count = i < blocks ? offsets[i] : 0;
        int sum = count;
        for (int step = 1; step < 32; step *= 2) {
            const int below = __shfl_up_sync(0xffffffffu, sum, step);
            if (threadIdx.x >= step) sum += below;
        }
        if (i < blocks) offsets[i] = carried + sum - count;
        carried += __shfl_sync(0xffffffffu, sum, 31);
    }
    if (threadIdx.x == 0) *total = carried;
}

// Needs one int of dynamic shared memory for each warp.
__global__ void scatter(const float* x, int n, const int* offsets, float* kept) {
    extern __shared__ int warp_counts[];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const bool keep = is_kept(x, i, n);
    const unsigned votes = __ballot_sync(0xffffffffu, keep);
    if (lane == 0) warp_counts[warp] = __popc(votes);
    __syncthreads();

    if (!keep) return;
    int place = offsets[blockIdx.x] + __popc(votes & ((1u << lane) - 1));
    for (int earlier = 0; earlier < warp; ++earlier) place += warp_counts[earlier];
    kept[place] = x[i];
}
