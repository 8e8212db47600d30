// The inclusive prefix sum of each row. A block walks its row in tiles and carries the running total.
#include <cub/block/block_scan.cuh>

template <int BLOCK, int ITEMS>
__global__ void scan_rows(const int* x, int* sums, int cols) {
    using Scan = cub::BlockScan<int, BLOCK>;
    __shared__ typename Scan::TempStorage workspace;
    const size_t row = static_cast<size_t>(blockIdx.x) * cols;

    int carried = 0;
    for (int tile = 0; tile < cols; tile += BLOCK * ITEMS) {
        const int first = tile + threadIdx.x * ITEMS;
        int items[ITEMS], tile_total;
        for (int k = 0; k < ITEMS; ++k) items[k] = first + k < cols ? x[row + first + k] : 0;
        Scan(workspace).InclusiveSum(items, items, tile_total);
        for (int k = 0; k < ITEMS && first + k < cols; ++k) sums[row + first + k] = carried + items[k];
        carried += tile_total;
        __syncthreads();  // The next tile reuses the workspace.
    }
}
