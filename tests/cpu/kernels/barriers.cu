#include "specimen.cuh"

KERNEL(barrier_in_each_branch) {
    __shared__ int s[64];
    s[TID] = x[TID];
    if (TID < 32)
        __syncthreads();  // <-
    else
        __syncthreads();  // <-
    z[TID] = s[63 - TID];
}

KERNEL(barrier_under_the_guard) {
    if (TID < 40) __syncthreads();  // <-
    __syncthreads();  // <-
}

__device__ void wait() {
    __syncthreads();
}

KERNEL(barrier_in_a_uniform_branch) {
    if (BID % 2) __syncthreads();
    __syncthreads();
    z[GID] = x[GID];
}

KERNEL(exit_before_a_barrier) {
    __shared__ int s[40];
    if (TID >= 40) return;
    s[TID] = x[TID];
    __syncthreads();
    z[TID] = s[39 - TID];
}

KERNEL(fewer_rounds_then_exit) {
    for (int i = TID; i < 100; i += 64) {
        z[i] = x[i];
        wait();
    }
}

KERNEL(counting_barriers) {
    if (TID >= 50) return;
    z[TID] = __syncthreads_count(TID % 2) + 100 * __syncthreads_and(TID < 50) + 1000 * __syncthreads_or(TID > 50);
}

KERNEL(too_few_for_a_counted_barrier) {
    if (TID < 32) asm volatile("bar.sync 1, 64;");  // <-
    __syncthreads();
}

KERNEL(lanes_wait_at_a_barrier_instead) {
    int value = x[TID];
    if (TID < 16) value = __shfl_xor_sync(ALL, value, 1);  // <-
    __syncthreads();  // <-
    z[TID] = value;
}

KERNEL(mask_from_a_ballot) {
    int value = x[TID];
    unsigned mask = __ballot_sync(ALL, TID < 16);
    if (TID < 16) value = __shfl_xor_sync(mask, value, 1);
    __syncthreads();
    z[TID] = value;
}

KERNEL(lane_outside_its_mask) {
    z[TID] = __shfl_sync(0xffff, x[TID], 0);  // <-
}

KERNEL(full_mask_in_a_partial_warp) { z[TID] = __shfl_sync(ALL, x[TID], 0); }

KERNEL(shuffle_in_each_branch) {
    if (TID % 2)
        z[TID] = __shfl_xor_sync(ALL, x[TID], 1);
    else
        z[TID] = __shfl_xor_sync(ALL, x[TID], 1) + 100;
}

KERNEL(active_mask_in_a_branch) {
    if (TID % 4 == 0) z[TID / 4] = __popc(__activemask());
}

KERNEL(active_mask_in_a_loop) {
    for (int round = 0; round < 3; round++) {
        int lanes = __popc(__activemask());
        if (TID % 2) lanes += __popc(__activemask());
        z[64 * round + TID] = lanes;
    }
}

KERNEL(active_mask_after_loops) {
    for (int i = 0; i < TID % 4; i++)
        for (int j = 0; j < TID % 3; j++) spare[TID] = __activemask();
    z[TID] = __popc(__activemask());
}

KERNEL(endless_loop) {
    for (unsigned char i = 0; i < x[255]; i++) {}  // <-
}

KERNEL(long_loop) {
    int sum = 0;
    for (int i = 0; i < 1000000 * x[0]; i++) sum += i % 2;
    z[0] = sum;
}
