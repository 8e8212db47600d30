#include <cuda_fp16.h>

#include "specimen.cuh"

// ---- Shared memory ----

KERNEL(read_before_barrier) {
    __shared__ int s[64];
    s[TID] = x[TID];     // <-
    z[TID] = s[63 - TID];  // <-
}

KERNEL(read_after_barrier) {
    __shared__ int s[64];
    s[TID] = x[TID];
    __syncthreads();
    z[TID] = s[63 - TID];
}

KERNEL(tile_reused_too_soon) {
    __shared__ int s[64];
    int sum = 0;
    for (int tile = 0; tile < 2; tile++) {
        s[TID] = x[64 * tile + TID];  // <-
        __syncthreads();
        sum += s[63 - TID];  // <-
    }
    z[TID] = sum;
}

KERNEL(tile_double_buffered) {
    __shared__ int s[2][64];
    int sum = 0;
    for (int tile = 0; tile < 4; tile++) {
        s[tile % 2][TID] = x[64 * tile + TID];
        __syncthreads();
        sum += s[tile % 2][63 - TID];
    }
    z[TID] = sum;
}

// Optimised, the store is forwarded to the load and the race disappears.
KERNEL(forwarded_store) {
    __shared__ int s;
    s = TID;  // <-
    z[TID] = s;  // <-
}

// Optimised, every thread loads s[0].
KERNEL(speculated_load) {
    __shared__ int s[1];
    if (TID == 0) s[0] = x[4];
    z[TID] = x[TID] == 1 ? s[0] : 2;
}

KERNEL(last_of_many_readers_writes) {
    __shared__ int s;
    if (TID == 0) s = 5;
    __syncthreads();
    z[TID] = s;  // <-
    __syncwarp();
    if (TID == 63) s = 6;  // <-
}

KERNEL(exited_thread_wrote) {
    __shared__ int s;
    if (TID == 63) {
        s = 7;
        return;
    }
    __syncthreads();
    z[TID] = s;
}

// ---- Equal values and narrow accesses ----

KERNEL(same_value_flag) { z[0] = 1; }

KERNEL(different_value_flag) {
    z[0] = GID == 70 ? 2 : 1;  // <-
}

KERNEL(same_value_read) {
    if (TID == 9) zeros[0] = 0;  // <-
    z[TID] = zeros[0];  // <-
}

KERNEL(adjacent_halves) { ((__half*)z)[GID] = __ushort_as_half(1); }

KERNEL(adjacent_bytes) { ((char*)z)[GID] = GID % 4; }

KERNEL(byte_inside_a_vector) {
    if (TID == 0) *(int4*)z = make_int4(1, 2, 3, 4);  // <-
    if (TID == 40) ((char*)z)[13] = 9;  // <-
}

// ---- Warps ----

KERNEL(shuffle_is_no_barrier) {
    __shared__ int s[32];
    s[TID] = x[TID];  // <-
    __shfl_sync(ALL, 0, 0);
    z[TID] = s[TID ^ 1];  // <-
}

KERNEL(syncwarp_orders_lanes) {
    __shared__ int s[64];
    s[TID] = x[TID];
    __syncwarp();
    z[TID] = s[TID ^ 1];
}

KERNEL(syncwarp_across_warps) {
    __shared__ int s[64];
    s[TID] = x[TID];  // <-
    __syncwarp();
    z[TID] = s[TID ^ 32];  // <-
}

KERNEL(half_warps_keep_apart) {
    __shared__ int s[32];
    s[TID] = x[TID];
    __syncwarp(TID < 16 ? 0xffff : 0xffff0000);
    z[TID] = s[TID ^ 8];
}

KERNEL(half_warps_cross) {
    __shared__ int s[32];
    s[TID] = x[TID];  // <-
    __syncwarp(TID < 16 ? 0xffff : 0xffff0000);
    z[TID] = s[TID ^ 16];  // <-
}

KERNEL(volatile_reduction) {
    __shared__ volatile int s[64];
    s[TID] = x[TID];
    __syncthreads();
    if (TID >= 32) return;
    for (int step = 32; step; step /= 2) s[TID] += s[TID + step];  // <-
    if (TID == 0) z[0] = s[0];
}

KERNEL(volatile_scan) {
    __shared__ volatile int s[32];
    s[TID] = x[TID];
    if (TID >= 1) s[TID] += s[TID - 1];
    if (TID >= 2) s[TID] += s[TID - 2];
    if (TID >= 4) s[TID] += s[TID - 4];
    if (TID >= 8) s[TID] += s[TID - 8];
    if (TID >= 16) s[TID] += s[TID - 16];
    z[TID] = s[TID];
}

KERNEL(producer_and_consumer) {
    __shared__ int s[32];
    if (TID >= 32) {
        s[LANE] = x[LANE];
        asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        z[TID] = s[31 - TID];
    }
}

KERNEL(producer_arrives_early) {
    __shared__ int s[32];
    if (TID >= 32) {
        asm volatile("bar.arrive 1, 64;" ::: "memory");
        s[LANE] = x[LANE];  // <-
    } else {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        z[TID] = s[31 - TID];  // <-
    }
}

// ---- Atomics ----

KERNEL(blocks_add_plainly) {
    if (TID == 0) zeros[0] += x[BID];  // <-
}

KERNEL(blocks_add_through_volatile) {
    if (TID == 0) *(volatile int*)zeros += x[BID];  // <-
}

KERNEL(blocks_add_with_block_scope) {
    if (TID == 0) atomicAdd_block(zeros, 1);  // <-
}

KERNEL(counter_cleared_in_the_kernel) {
    if (GID == 0) z[0] = 0;  // <-
    __syncthreads();
    atomicAdd(z, 1);  // <-
}

KERNEL(shared_histogram) {
    __shared__ int bins[4];
    if (TID < 4) bins[TID] = 0;
    __syncthreads();
    atomicAdd(&bins[x[TID] % 4], 1);
    __syncthreads();
    if (TID < 4) z[TID] = bins[TID];
}

KERNEL(shared_histogram_read_early) {
    __shared__ int bins[4];
    if (TID < 4) bins[TID] = 0;
    __syncthreads();
    atomicAdd(&bins[x[TID] % 4], 1);  // <-
    if (TID < 4) z[TID] = bins[TID];  // <-
}

KERNEL(compaction) {
    if (x[GID] % 2) z[atomicAdd(zeros, 1)] = 3;
}

KERNEL(compare_and_swap_loop) {
    int seen = *zeros, assumed;
    do {
        assumed = seen;
        seen = atomicCAS(zeros, assumed, max(assumed, x[GID]));
    } while (seen != assumed);
    z[GID] = 1;
}
