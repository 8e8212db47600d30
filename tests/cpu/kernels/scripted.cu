#include <cuda_pipeline.h>

enum Action { READ, WRITE, READ_TILE, WRITE_TILE, COPY, WAIT, SYNC_BLOCK, SYNC_WARP, SYNC_HALF, RELEASE, ACQUIRE };

struct Step {
    Action action;
    int thread, cell, value;
};

// `cells` has one to spare. An atomic on it leaves the whole array to the full checks, and likewise the tile.
__global__ void play(const Step* steps, int count, int in_full, int* cells, int* flag, int* sums) {
    __shared__ int tile[4];
    const int me = blockIdx.x * blockDim.x + threadIdx.x;
    if (in_full && threadIdx.x == 0) {
        asm volatile("st.relaxed.gpu.s32 [%0], 0;" ::"l"(&cells[3]));
        asm volatile("st.relaxed.gpu.s32 [%0], 0;" ::"l"(&tile[3]));
    }
    int sum = 0;
    for (const Step* step = steps; step < steps + count; step++) {
        if (step->action == SYNC_BLOCK) __syncthreads();
        if (step->action == SYNC_WARP) __syncwarp();
        if (step->action == SYNC_HALF && me % 32 < 16) __syncwarp(0xffff);
        if (step->thread != me) continue;
        if (step->action == READ) sum += cells[step->cell];
        if (step->action == WRITE) cells[step->cell] = step->value;
        if (step->action == READ_TILE) sum += tile[step->cell];
        if (step->action == WRITE_TILE) tile[step->cell] = step->value;
        if (step->action == COPY) __pipeline_memcpy_async(&tile[step->cell], &step->value, 4);
        if (step->action == WAIT) __pipeline_commit(), __pipeline_wait_prior(0);
        if (step->action == RELEASE) __threadfence(), atomicExch(flag, 1);
        if (step->action == ACQUIRE) sum += atomicOr(flag, 0), __threadfence();
    }
    sums[me] = sum;
}
