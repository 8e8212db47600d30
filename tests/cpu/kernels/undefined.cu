// What the PTX manual leaves undefined, and twins that keep its rules.
#include <cstdint>
#include <mma.h>

#include "specimen.cuh"

using namespace nvcuda::wmma;
using Left = fragment<matrix_a, 16, 16, 16, half, row_major>;
using Sums = fragment<accumulator, 16, 16, 16, float>;

#define SHARED(pointer) unsigned(__cvta_generic_to_shared(pointer))
#define BARRIER(form, id, count) asm volatile(form " %0, %1;" ::"r"(id), "r"(count) : "memory")
#define COPY(to, from, bytes) asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(SHARED(to)), "l"(from), "r"(bytes) : "memory")
#define WAIT_FOR_COPIES asm volatile("cp.async.wait_all;" ::: "memory")
#define INIT(barrier, count) asm volatile("mbarrier.init.b64 [%0], %1;" ::"l"(&barrier), "r"(count) : "memory")
#define ARRIVE(barrier) asm volatile("{.reg .b64 s; mbarrier.arrive.b64 s, [%0];}" ::"l"(&barrier) : "memory")
#define ARRIVE_MANY(barrier, count) asm volatile("{.reg .b64 s; mbarrier.arrive.noComplete.b64 s, [%0], %1;}" ::"l"(&barrier), "r"(count) : "memory")

__constant__ int seven[1] = {7};

// Keeps the optimiser from seeing which memory a pointer is to.
template <class T> __device__ T* hidden(T* pointer) {
    asm volatile("" : "+l"(pointer));
    return pointer;
}

KERNEL(ldg_of_shared) {
    __shared__ int tile[64];
    tile[TID] = 1;
    z[TID] = __ldg(hidden(tile) + TID);  // <-
}

KERNEL(streaming_store_to_a_local) {
    int own = 0;
    __stcs(hidden(&own), 1);  // <-
    z[TID] = own;
}

KERNEL(ldg_of_global_and_constant) { z[TID] = __ldg(hidden(x) + TID) + __ldg(hidden(seven)); }

KERNEL(atomic_on_a_local) {
    int count = 0;
    atomicAdd(hidden(&count), 1);  // <-
    z[TID] = count;
}

KERNEL(acquire_of_a_local) {
    int flag = 1;
    asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(z[TID]) : "l"(hidden(&flag)) : "memory");  // <-
}

KERNEL(barrier_count_of_48) {
    if (TID < 48) BARRIER("bar.sync", 1, 47 + x[0]);  // <-
}

KERNEL(barrier_16) {
    BARRIER("bar.sync", 15 + x[0], 64);  // <-
}

KERNEL(warps_disagree_on_the_count) {
    BARRIER("bar.sync", 1, TID < 32 ? 64 : 32);  // <-
}

KERNEL(reduction_meets_an_arrival) {
    if (TID < 32) BARRIER("bar.arrive", 1, 64);
    else asm volatile("bar.red.popc.u32 %0, 1, 64, 1;" : "=r"(z[TID]));  // <-
}

KERNEL(count_of_zero_is_the_whole_block) {
    __shared__ int tile[64];
    tile[TID] = x[TID];
    BARRIER("bar.sync", 1, x[0] - 1);
    z[TID] = tile[63 - TID];
}

KERNEL(unaligned_barrier_in_each_branch) {
    __shared__ int tile[64];
    if (TID % 3) {
        tile[TID] = x[TID];
        asm volatile("barrier.sync 1;" ::: "memory");
    } else {
        tile[TID] = x[TID];
        asm volatile("barrier.sync 1;" ::: "memory");
    }
    z[TID] = tile[63 - TID];
}

KERNEL(aligned_counted_barrier_in_each_branch) {
    if (TID % 2) BARRIER("bar.sync", 1, 64);  // <-
    else BARRIER("bar.sync", 1, 64);  // <-
}

KERNEL(copy_reads_more_than_it_writes) {
    __shared__ int tile[64];
    COPY(tile + TID, x + TID, 4 * (64 - TID));  // <-
    WAIT_FOR_COPIES;
}

KERNEL(copy_from_shared) {
    __shared__ int tile[128];
    tile[TID] = 1;
    COPY(tile + 64 + TID, tile + TID, 4);  // <-
    WAIT_FOR_COPIES;
}

KERNEL(two_copies_to_one_place) {
    __shared__ int tile[64];
    COPY(tile + TID, x + TID, 4);
    COPY(tile + TID, x + TID + 1, 4);  // <-
    WAIT_FOR_COPIES;
}

KERNEL(source_changes_in_flight) {
    __shared__ int tile[64];
    COPY(tile + TID, zeros + TID, 4);  // <-
    zeros[TID] = 1;
    WAIT_FOR_COPIES;
}

KERNEL(copies_within_the_rules) {
    __shared__ int tile[64];
    COPY(tile + TID, zeros + TID, 4);
    WAIT_FOR_COPIES;
    zeros[TID] = 1;
    COPY(tile + TID, x + TID, TID < 32 ? 4 : 0);
    COPY(tile + TID, x + TID, TID < 32 ? 4 : 0);
    WAIT_FOR_COPIES;
    z[TID] = tile[TID];
}

KERNEL(mbarrier_never_initialised) {
    __shared__ uint64_t barrier;
    ARRIVE(barrier);  // <-
}

KERNEL(mbarrier_invalidated) {
    __shared__ uint64_t barrier;
    if (TID) return;
    INIT(barrier, 1);
    asm volatile("mbarrier.inval.b64 [%0];" ::"l"(&barrier) : "memory");
    ARRIVE(barrier);  // <-
}

KERNEL(mbarrier_in_global_memory) {
    if (!TID) INIT(*hidden(spare), 1);  // <-
}

KERNEL(mbarrier_for_nobody) {
    __shared__ uint64_t barrier;
    if (!TID) INIT(barrier, x[0] - 1);  // <-
}

KERNEL(mbarrier_overdrawn) {
    __shared__ uint64_t barrier;
    if (TID) return;
    INIT(barrier, 2);
    ARRIVE_MANY(barrier, 3);  // <-
}

KERNEL(mbarrier_completed_by_no_complete) {
    __shared__ uint64_t barrier;
    if (TID) return;
    INIT(barrier, 2);
    ARRIVE_MANY(barrier, 2);  // <-
}

#define ONES(type, name)                                         \
    __shared__ __align__(32) type name[512];                     \
    for (int i = TID; i < 512; i += blockDim.x) name[i] = 1.f;   \
    __syncthreads()

KERNEL(fragment_at_16_bytes) {
    ONES(half, tile);
    Left a;
    load_matrix_sync(a, tile + 8, 16);  // <-
}

KERNEL(fragment_with_a_short_stride) {
    ONES(half, tile);
    Left a;
    load_matrix_sync(a, tile, 8);  // <-
}

KERNEL(fragment_from_each_lanes_own_pointer) {
    ONES(half, tile);
    Left a;
    load_matrix_sync(a, tile + LANE / 16 * 16, 16);  // <-
}

KERNEL(fragment_from_a_local) {
    __align__(32) half own[256] = {};
    Left a;
    load_matrix_sync(a, hidden(own), 16);  // <-
}

KERNEL(fragment_for_half_a_warp) {
    ONES(half, tile);
    Left a;
    if (LANE < 16) load_matrix_sync(a, tile, 16);  // <-
}

KERNEL(fragment_in_each_branch) {
    ONES(half, tile);
    Left a;
    if (LANE < 16) load_matrix_sync(a, tile, 16);  // <-
    else load_matrix_sync(a, tile, 16);  // <-
}

__device__ void load_left(Left& a, const half* tile) { load_matrix_sync(a, tile, 16); }

KERNEL(fragment_through_a_helper_in_each_branch) {
    ONES(half, tile);
    Left a;
    if (LANE < 16) load_left(a, tile);
    else load_left(a, tile);
}

KERNEL(fragments_padded_broadcast_and_of_bytes) {
    ONES(half, halves);
    ONES(float, bias);
    ONES(signed char, bytes);
    Left a;
    Sums c;
    fragment<matrix_a, 16, 16, 16, signed char, row_major> narrow;
    load_matrix_sync(a, halves + 16, 24);
    load_matrix_sync(c, bias, 0, mem_row_major);
    load_matrix_sync(narrow, bytes + 16, 32);
    z[TID] = float(a.x[0]) + c.x[7] + narrow.x[0];
}

KERNEL(ldmatrix_of_global) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.b16 {%0}, [%1];" : "=r"(z[TID]) : "l"(hidden(x) + LANE * 4));  // <-
}

KERNEL(fns_from_bit_32) {
    z[TID] = __fns(x[TID], TID, 1);  // <-
}
