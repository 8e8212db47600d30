#include <cuda/atomic>

#include "specimen.cuh"

// ---- The last block adds up what the others left ----

KERNEL(last_block_fenced) {
    __shared__ bool is_last;
    if (TID == 0) {
        spare[BID] = x[BID];
        __threadfence();
        is_last = atomicInc((unsigned*)zeros, gridDim.x) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last && TID < gridDim.x) z[TID] = spare[TID];
    if (is_last && TID == 0) zeros[0] = 0;
}

KERNEL(last_block_fenced_on_both_sides) {
    if (TID) return;
    spare[BID] = x[BID];
    __threadfence();
    if (atomicAdd(zeros, 1) != gridDim.x - 1) return;
    __threadfence();
    for (int other = 0; other < gridDim.x; other++) z[other] = spare[other];
    zeros[0] = 0;
}

KERNEL(last_block_reads_an_unfenced_sum) {
    if (TID) return;
    atomicAdd(zeros + 1, x[BID]);  // <-
    if (atomicAdd(zeros, 1) == gridDim.x - 1) z[0] = zeros[1];  // <-
}

KERNEL(last_block_of_the_wrong_counter) {
    if (TID) return;
    spare[BID] = x[BID];  // <-
    __threadfence();
    if (atomicAdd(zeros + BID % 2, 1) != gridDim.x / 2 - 1) return;
    __threadfence();
    z[BID % 2] = spare[0];  // <-
}

KERNEL(last_block_of_each_row) {
    if (TID) return;
    int row = BID % 16, sum = 0;
    spare[BID] = x[BID];
    __threadfence();
    if (atomicAdd(zeros + row, 1) != gridDim.x / 16 - 1) return;
    __threadfence();
    for (int other = row; other < gridDim.x; other += 16) sum += spare[other];
    z[row] = sum;
}

KERNEL(last_block_unfenced) {
    if (TID) return;
    spare[BID] = x[BID];  // <-
    if (atomicAdd(zeros, 1) == gridDim.x - 1) z[0] = spare[0];  // <-
}

KERNEL(last_block_fenced_too_late) {
    if (TID) return;
    spare[BID] = x[BID];  // <-
    int ticket = atomicAdd(zeros, 1);
    __threadfence();
    if (ticket == gridDim.x - 1) z[0] = spare[0];  // <-
}

KERNEL(last_block_fenced_within_the_block) {
    if (TID) return;
    spare[BID] = x[BID];  // <-
    __threadfence_block();
    if (atomicAdd(zeros, 1) == gridDim.x - 1) z[0] = spare[0];  // <-
}

KERNEL(last_block_by_index) {
    if (TID) return;
    spare[BID] = x[BID];  // <-
    __threadfence();
    atomicAdd(zeros, 1);
    if (BID == gridDim.x - 1) z[0] = spare[0];  // <-
}

KERNEL(last_block_by_a_volatile_counter) {
    if (TID) return;
    spare[BID] = x[BID];  // <-
    __threadfence();
    if ((*(volatile int*)zeros)++ == gridDim.x - 1) z[0] = spare[0];  // <-
}

KERNEL(fence_for_a_barrier) {
    __shared__ volatile int s[64];
    s[TID] = 0;
    __syncthreads();
    s[TID] = x[TID];  // <-
    __threadfence_block();
    if (TID < 32) spare[GID] = s[TID + 32];  // <-
}

KERNEL(one_fence_after_a_barrier) {
    __shared__ bool is_last;
    spare[GID] = x[GID];
    __syncthreads();
    if (TID == 0) {
        __threadfence();
        is_last = atomicAdd(zeros, 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last) z[TID] = spare[TID];
}

KERNEL(one_fence_without_a_barrier) {
    __shared__ bool is_last;
    spare[GID] = x[GID];  // <-
    if (TID == 0) {
        __threadfence();
        is_last = atomicAdd(zeros, 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last) z[TID] = spare[TID];  // <-
}

// ---- Each block waits for the one before ----

KERNEL(chained_by_volatile_flag) {
    volatile int* ready = zeros;
    if (TID) return;
    while (BID && !ready[BID - 1]) {}
    __threadfence();
    z[BID] = x[BID] + (BID ? z[BID - 1] : 0);
    __threadfence();
    ready[BID] = 1;
}

KERNEL(chained_without_an_acquire) {
    volatile int* ready = zeros;
    if (TID) return;
    while (BID && !ready[BID - 1]) {}
    z[BID] = x[BID] + (BID ? z[BID - 1] : 0);  // <-
    __threadfence();
    ready[BID] = 1;
}

KERNEL(chained_with_an_acquire_within_the_block) {
    volatile int* ready = zeros;
    if (TID) return;
    while (BID && !ready[BID - 1]) {}
    __threadfence_block();
    z[BID] = x[BID] + (BID ? z[BID - 1] : 0);  // <-
    __threadfence();
    ready[BID] = 1;
}

KERNEL(chained_past_the_cache) {
    volatile int* ready = zeros;
    if (TID) return;
    while (BID && !ready[BID - 1]) {}
    z[BID] = x[BID] + (BID ? __ldcg(z + BID - 1) : 0);
    __threadfence();
    ready[BID] = 1;
}

KERNEL(chained_by_one_thread_for_its_block) {
    if (TID == 0 && BID) {
        while (!atomicAdd(zeros + BID - 1, 0)) {}
        __threadfence();
    }
    __syncthreads();
    z[TID] = x[TID] + (BID ? z[TID] : 0);
    __syncthreads();
    if (TID) return;
    __threadfence();
    atomicExch(zeros + BID, 1);
}

KERNEL(chained_by_release) {
    using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
    if (TID) return;
    while (BID && !Flag(zeros[BID - 1]).load(cuda::memory_order_acquire)) {}
    z[BID] = x[BID] + (BID ? z[BID - 1] : 0);
    Flag(zeros[BID]).store(1, cuda::memory_order_release);
}

KERNEL(chained_by_relaxed) {
    using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
    if (TID) return;
    while (BID && !Flag(zeros[BID - 1]).load(cuda::memory_order_relaxed)) {}
    z[BID] = x[BID] + (BID ? z[BID - 1] : 0);  // <-
    Flag(zeros[BID]).store(1, cuda::memory_order_relaxed);
}

KERNEL(decoupled_look_back) {
    enum { NOTHING, AGGREGATE, PREFIX };
    if (TID) return;
    int tile = atomicAdd(&zeros[255], 1), before = 0;
    int *status = zeros, *aggregates = spare, *prefixes = z;
    aggregates[tile] = x[tile];
    __threadfence();
    atomicExch(&status[tile], AGGREGATE);
    for (int other = tile - 1, state = NOTHING; other >= 0 && state != PREFIX; other--) {
        while ((state = atomicAdd(&status[other], 0)) == NOTHING) {}
        __threadfence();
        before += state == PREFIX ? prefixes[other] : aggregates[other];
    }
    prefixes[tile] = before + x[tile];
    __threadfence();
    atomicExch(&status[tile], PREFIX);
}

// ---- Locks and waits ----

KERNEL(spin_lock) {
    while (atomicCAS(zeros, 0, 1)) {}
    __threadfence();
    z[zeros[1]++] = 5;
    __threadfence();
    atomicExch(zeros, 0);
}

KERNEL(the_wrong_lock) {
    if (TID) return;
    int* lock = zeros + BID % 2;
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    zeros[2]++;  // <-
    __threadfence();
    atomicExch(lock, 0);
}

KERNEL(spin_lock_without_an_acquire) {
    if (TID) return;
    while (atomicCAS(zeros, 0, 1)) {}
    zeros[2]++;  // <-
    __threadfence();
    atomicExch(zeros, 0);
}

KERNEL(counting_lock_without_an_acquire) {
    if (TID) return;
    while (atomicAdd(zeros, 1)) atomicSub(zeros, 1);
    zeros[2]++;  // <-
    __threadfence();
    atomicSub(zeros, 1);
}

KERNEL(ticket_lock) {
    if (LANE) return;
    volatile int* serving = zeros + 1;
    int ticket = atomicAdd(zeros, 1);
    while (*serving != ticket) {}
    __threadfence();
    z[zeros[2]++] = 5;
    __threadfence();
    *serving += 1;
}

KERNEL(spin_lock_left_early) {
    while (atomicCAS(zeros, 0, 1)) {}
    __threadfence();
    atomicExch(zeros, 0);
    zeros[1]++;  // <-
}

KERNEL(first_warp_waits_for_the_second) {
    __shared__ int value;
    __shared__ volatile int ready;
    if (TID == 0) ready = 0;
    __syncthreads();
    if (TID == 32) {
        value = 9;
        __threadfence_block();
        ready = 1;
    }
    if (TID == 0) {
        while (!ready) {}
        __threadfence_block();
        z[0] = value;
    }
}

KERNEL(waits_for_nobody) {
    __threadfence();
    while (TID && !atomicAdd(zeros, 0)) __threadfence();  // <-
}
