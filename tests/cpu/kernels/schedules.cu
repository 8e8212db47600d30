#include <cuda/atomic>
#include <cuda/semaphore>

#include "specimen.cuh"

// ---- Right in ascending order, and wrong in another ----

KERNEL(reset_by_the_first_block) {
    if (GID == 0) atomicExch(zeros, 0);
    __syncthreads();
    atomicAdd(zeros, 1);
    __syncthreads();
    if (TID == 0) atomicMax(zeros + 1, atomicAdd(zeros, 0));
    __syncthreads();
    __threadfence();
    if (TID == 0 && atomicAdd(zeros + 2, 1) == gridDim.x - 1) z[0] = atomicAdd(zeros + 1, 0);
}

KERNEL(blocks_arrive_in_order) {
    if (TID == 0) z[atomicAdd(zeros, 1)] = BID;
}

KERNEL(warps_arrive_in_order) {
    if (LANE == 0) z[atomicAdd(zeros, 1)] = TID / 32;
}

KERNEL(lanes_arrive_in_order) { z[atomicAdd(zeros, 1)] = TID; }

KERNEL(check_then_act) {
    __shared__ int winners;
    if (TID == 0) winners = 0;
    __syncthreads();
    if (!atomicAdd(zeros, 0)) {
        atomicExch(zeros, 1);
        atomicAdd(&winners, 1);
    }
    __syncthreads();
    if (TID == 0) z[0] = winners;
}

KERNEL(check_then_act_between_blocks) {
    if (TID) return;
    bool wins = !atomicAdd(zeros, 0);
    atomicExch(zeros, 1);
    int before = atomicAdd(zeros + 1, 256 * wins + 1);
    if (before % 256 == gridDim.x - 1) z[0] = before / 256 + wins;
}

KERNEL(fence_before_the_payload) {
    volatile int* partial = spare;
    if (TID) return;
    __threadfence();
    partial[BID] = x[BID];  // <-
    if (atomicAdd(zeros, 1) != gridDim.x - 1) return;
    __threadfence();
    for (int other = 0; other < gridDim.x; other++) z[other] = partial[other];  // <-
}

KERNEL(volatile_payload_and_flag_without_fences) {
    volatile int *payload = spare, *ready = zeros;
    if (TID) return;
    while (BID && !ready[BID - 1]) {}
    z[BID] = x[BID] + (BID ? payload[BID - 1] : 0);  // <-
    payload[BID] = z[BID];                           // <-
    ready[BID] = 1;
}

KERNEL(payload_past_the_cache_without_a_fence) {
    if (TID) return;
    __stcg(spare + BID, x[BID]);                                    // <-
    if (atomicAdd(zeros, 1) == gridDim.x - 1) z[0] = __ldcg(spare);  // <-
}

KERNEL(unfenced_total_taken_by_an_exchange) {
    if (TID) return;
    atomicAdd(zeros + 1, x[BID]);                                              // <-
    if (atomicAdd(zeros, 1) == gridDim.x - 1) z[0] = atomicExch(zeros + 1, 0);  // <-
}

KERNEL(unfenced_float_total_read_as_volatile) {
    if (TID) return;
    atomicAdd((float*)zeros + 1, x[BID]);                                          // <-
    if (atomicAdd(zeros, 1) == gridDim.x - 1) z[0] = ((volatile float*)zeros)[1];  // <-
}

KERNEL(index_from_a_counter_that_is_not_yet_reset) {
    if (TID) return;
    if (BID == 0) atomicExch(zeros, 256);
    spare[atomicAdd(zeros, 0) - 1] = 1;  // <-
}

KERNEL(locks_taken_in_two_orders) {
    if (TID) return;
    for (int step = 0; step < 2; step++)
        while (atomicCAS(zeros + (BID + step) % 2, 0, 1)) {}  // <-
    atomicExch(zeros, 0);
    atomicExch(zeros + 1, 0);
}

// ---- Right in every order ----

KERNEL(shared_memory_of_blocks_that_take_turns) {
    __shared__ int fixed[64];
    extern __shared__ int dynamic[];
    fixed[TID] = dynamic[TID] = GID;
    atomicAdd(zeros, 1);
    __syncthreads();
    atomicAdd(zeros, 1);
    z[GID] = fixed[TID ^ 1] + dynamic[TID ^ 1];
}

KERNEL(coordinates_of_blocks_that_take_turns) {
    for (int round = 0; round < 3; round++) atomicAdd(zeros, 1);
    z[GID] = GID;
}

KERNEL(long_chain_of_blocks) {
    if (TID) return;
    while (BID && !atomicAdd(zeros + BID - 1, 0)) {}
    __threadfence();
    z[BID] = x[BID] + (BID ? z[BID - 1] : 0);
    __threadfence();
    atomicExch(zeros + BID, 1);
}

KERNEL(fence_after_the_payload) {
    volatile int* partial = spare;
    if (TID) return;
    __threadfence();
    partial[BID] = x[BID];
    __threadfence();
    if (atomicAdd(zeros, 1) != gridDim.x - 1) return;
    __threadfence();
    for (int other = 0; other < gridDim.x; other++) z[other] = partial[other];
}

KERNEL(one_atomic_for_the_active_lanes) {
    atomicAdd(zeros + 1, 1);
    atomicAdd(zeros + 1, 1);
    z[GID] = __popc(__activemask());
}

KERNEL(lock_held_many_times) {
    for (int round = 0; round < 20; round++) {
        while (atomicCAS(zeros, 0, 1)) {}
        __threadfence();
        z[0] = ++zeros[1];
        __threadfence();
        atomicExch(zeros, 0);
    }
}

KERNEL(turnstile_that_the_last_block_resets) {
    int state = -1;
    while (__syncthreads_and(state != BID))
        if (TID == 0) asm volatile("ld.global.acquire.gpu.b32 %0, [%1];" : "=r"(state) : "l"(zeros));
    z[TID] = x[TID] + (BID ? z[TID] : 0);
    __syncthreads();
    if (TID == 0 && BID == gridDim.x - 1) zeros[0] = 0;
    else if (TID == 0) asm volatile("fence.acq_rel.gpu; red.relaxed.gpu.global.add.s32 [%0], 1;" ::"l"(zeros));
}

KERNEL(semaphore_in_shared_memory) {
    using Semaphore = cuda::binary_semaphore<cuda::thread_scope_block>;
    __shared__ alignas(Semaphore) char room[sizeof(Semaphore)];
    __shared__ int count;
    Semaphore* lock = (Semaphore*)room;
    if (TID == 0) new (room) Semaphore(1), count = 0;
    __syncthreads();
    lock->acquire();
    count++;
    lock->release();
    __syncthreads();
    if (TID == 0) z[BID] = count;
}

KERNEL(maximum_by_compare_and_swap) {
    for (int old = zeros[0], assumed = -1; old != assumed;) old = atomicCAS(zeros, assumed = old, max(old, x[GID]));
    __threadfence();
    if (atomicAdd(zeros + 1, 1) == gridDim.x * blockDim.x - 1) z[0] = atomicAdd(zeros, 0);
}

KERNEL(warp_looks_back_at_packed_flags) {
    using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
    if (TID == 0) Flag(zeros[BID]).store(x[BID], cuda::memory_order_relaxed);
    int seen = 0;
    do seen = TID < BID ? Flag(zeros[TID]).load(cuda::memory_order_relaxed) : -1;
    while (__any_sync(ALL, !seen));
    int before = __reduce_add_sync(ALL, max(seen, 0));
    if (TID == 0) z[BID] = before + x[BID];
}

KERNEL(total_that_any_block_may_drain) {
    if (TID) return;
    atomicAdd(zeros + 1, x[BID]);
    if (BID % 3 == 2) atomicAdd(zeros + 2, atomicExch(zeros + 1, 0));
    __threadfence();
    if (atomicAdd(zeros, 1) != gridDim.x - 1) return;
    __threadfence();
    z[0] = atomicAdd(zeros + 1, 0) + atomicAdd(zeros + 2, 0);
}

KERNEL(ticket_lock_for_every_lane) {
    volatile int* serving = zeros + 1;
    int ticket = atomicAdd(zeros, 1);
    while (*serving != ticket) {}
    __threadfence();
    z[0] = ++zeros[2];
    __threadfence();
    *serving = ticket + 1;
}

KERNEL(look_back_at_volatile_packed_flags) {
    enum { AGGREGATE = 1 << 20, PREFIX = 2 << 20 };
    volatile int* status = zeros;
    if (TID) return;
    int before = 0, word = 0;
    status[BID] = AGGREGATE | x[BID];
    for (int other = BID - 1; other >= 0 && word < PREFIX; other--) {
        while (!(word = status[other])) {}
        before += word % AGGREGATE;
    }
    status[BID] = PREFIX | (z[BID] = before + x[BID]);
}

KERNEL(look_back_past_the_cache) {
    if (TID) return;
    int before = 0;
    while (BID && !(before = __ldcg(zeros + BID - 1))) __threadfence_block();
    __stcg(zeros + BID, z[BID] = before + x[BID]);
}

KERNEL(no_atomics) { z[GID] = x[GID]; }
