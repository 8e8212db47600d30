#include <cuda_pipeline.h>

enum Action {
    READ, WRITE, SYNC_BLOCK, SYNC_HALF, VOTE, RELEASE, ACQUIRE, WRITE_OTHER, READ_OTHER, WRITE_BYTE, COPY, ATOMIC
};

struct Step {
    Action action;
    int thread, offset, value;
};

// The translator does not follow a pointer through a call.
__device__ __noinline__ char* disguised(char* pointer) { return pointer; }

// `CELL` is the type that is read, and `SEEN` is `disguised` or nothing. The tile is dynamic, so its size can vary.
__global__ void play(const Step* steps, int count, int* flag, unsigned* sums) {
    extern __shared__ __align__(16) char tile[];
    __shared__ __align__(16) char other[32];
    const int me = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned sum = 0;
    for (const Step* step = steps; step < steps + count; step++) {
        const Action action = step->action;
        if (action == SYNC_BLOCK) __syncthreads();
        if (action == SYNC_HALF && me % 32 < 16) __syncwarp(0xffff);
        if (action == VOTE) __any_sync(~0u, 1);  // The lanes take turns, yet nothing is ordered.
        if (step->thread != me) continue;
        if (action == READ || action == READ_OTHER) {
            const CELL cell = *(CELL*)(SEEN(action == READ ? tile : disguised(other)) + step->offset);
            sum = 31 * sum + cell.x;
        }
        if (action == WRITE) *(CELL*)(tile + step->offset) = CELL{(unsigned char)step->value};
        if (action == WRITE_OTHER) *(CELL*)(other + step->offset) = CELL{7};
        if (action == WRITE_BYTE) tile[step->offset] = step->value;
        if (action == COPY) __pipeline_memcpy_async(tile + step->offset / 4 * 4, &step->value, 4);
        if (action == ATOMIC) atomicAdd((int*)tile + step->offset / 4, 1);
        if (action == RELEASE) __threadfence(), atomicExch(flag, 1);
        if (action == ACQUIRE) sum += atomicOr(flag, 0);
    }
    sums[me] = sum;
}
