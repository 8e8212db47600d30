// out = the transpose of in, through a shared tile, so that both reads and writes are coalesced.
constexpr int TILE = 32;

__global__ void transpose(const float* in, float* out, int rows, int cols) {
    __shared__ float tile[TILE][TILE + 1];  // The extra column avoids bank conflicts.
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    const int x = threadIdx.x;

    for (int y = threadIdx.y; y < TILE; y += blockDim.y)
        if (top + y < rows && left + x < cols) tile[y][x] = in[(top + y) * cols + left + x];
    __syncthreads();
    for (int y = threadIdx.y; y < TILE; y += blockDim.y)
        if (left + y < cols && top + x < rows) out[(left + y) * rows + top + x] = tile[x][y];
}
