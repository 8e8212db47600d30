// A bitonic sort of any number of records. Every comparison puts the smaller record first, so the
// places past the end act as if they held infinity, and a comparison that touches one is left out.
struct Entry {
    float key;
    int id;
};

__device__ bool before(Entry a, Entry b) { return a.key < b.key || (a.key == b.key && a.id < b.id); }

// Orders the pair-th pair of one step. The first step of a merge mirrors its run; the rest slide.
__device__ void order_pair(Entry* entries, int n, int pair, int run, int distance) {
    const int low = pair / distance * 2 * distance + pair % distance;
    const int high = low ^ (2 * distance == run ? run - 1 : distance);
    if (high >= n) return;
    const Entry a = entries[low], b = entries[high];
    if (before(b, a)) {
        entries[low] = b;
        entries[high] = a;
    }
}

// One step whose pairs lie in different tiles.
__global__ void step_across_tiles(Entry* entries, int n, int run, int distance) {
    order_pair(entries, n, blockIdx.x * blockDim.x + threadIdx.x, run, distance);
}

// For the runs from first_run to last_run, every step whose pairs lie within one tile of 2 * BLOCK.
template <int BLOCK>
__global__ void steps_within_tiles(Entry* entries, int n, int first_run, int last_run) {
    __shared__ Entry tile[2 * BLOCK];
    Entry* mine = entries + blockIdx.x * 2 * BLOCK;
    const int count = min(2 * BLOCK, n - int(blockIdx.x) * 2 * BLOCK);

    for (int i = threadIdx.x; i < count; i += BLOCK) tile[i] = mine[i];
    __syncthreads();
    for (int run = first_run; run <= last_run; run *= 2) {
        for (int distance = min(run / 2, BLOCK); distance > 0; distance /= 2) {
            order_pair(tile, count, threadIdx.x, run, distance);
            __syncthreads();
        }
    }
    for (int i = threadIdx.x; i < count; i += BLOCK) mine[i] = tile[i];
}
