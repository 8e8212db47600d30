#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_pipeline.h>

#include <cub/agent/single_pass_scan_operators.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cuda/barrier>
#include <cuda/pipeline>

#include "specimen.cuh"

namespace cg = cooperative_groups;

// ---- CUB ----

KERNEL(cub_reduce_of_a_partial_tile) {
    using Reduce = cub::BlockReduce<int, 96>;
    __shared__ Reduce::TempStorage storage;
    int sum = Reduce(storage).Sum(x[TID], 70);
    if (TID == 0) z[0] = sum;
}

KERNEL(cub_storage_reused_too_soon) {
    using Reduce = cub::BlockReduce<int, 64>;
    __shared__ Reduce::TempStorage storage;
    int first = Reduce(storage).Sum(x[TID]);  // <-
    int second = Reduce(storage).Sum(x[TID + 64]);  // <-
    if (TID == 0) z[0] = first + second;
}

KERNEL(cub_scan) {
    using Load = cub::BlockLoad<int, 64, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Scan = cub::BlockScan<int, 64>;
    using Store = cub::BlockStore<int, 64, 4, cub::BLOCK_STORE_TRANSPOSE>;
    __shared__ union {
        Load::TempStorage load;
        Scan::TempStorage scan;
        Store::TempStorage store;
    } storage;
    int items[4];
    Load(storage.load).Load(x, items, 201);
    __syncthreads();
    Scan(storage.scan).InclusiveSum(items, items);
    __syncthreads();
    Store(storage.store).Store(z, items, 201);
}

KERNEL(cub_radix_sort) {
    using Sort = cub::BlockRadixSort<int, 64, 2>;
    __shared__ Sort::TempStorage storage;
    int keys[2] = {x[TID] * 37 % 101, x[TID + 64] * 37 % 101};
    Sort(storage).Sort(keys);
    cub::StoreDirectBlocked(TID, z, keys);
}

KERNEL(cub_warp_sort) {
    using Sort = cub::WarpMergeSort<int, 2, 16>;
    __shared__ Sort::TempStorage storage[4];
    int keys[2] = {-x[2 * TID], -x[2 * TID + 1]};
    Sort(storage[TID / 16]).Sort(keys, cuda::std::less<>());
    cub::StoreDirectBlocked(TID, z, keys);
}

KERNEL(cub_histogram) {
    using Histogram = cub::BlockHistogram<int, 64, 1, 8>;
    __shared__ Histogram::TempStorage storage;
    __shared__ int bins[8];
    int items[1] = {x[TID] % 5};
    Histogram(storage).Histogram(items, bins);
    __syncthreads();
    if (TID < 8) z[TID] = bins[TID];
}

KERNEL(cub_look_back) {
    using Scan = cub::BlockScan<int, 64>;
    using State = cub::ScanTileState<int>;
    using Prefix = cub::TilePrefixCallbackOp<int, cuda::std::plus<>, State>;
    __shared__ Scan::TempStorage scan;
    __shared__ Prefix::TempStorage storage;
    State state;
    state.d_tile_descriptors = (State::TxnWord*)zeros;
    int item = x[GID], total;
    // This is otherwise a launch of its own. Zeros would tell a block that there is nothing to wait for.
    int* initialized = &zeros[255];
    if (BID == 0) state.InitializeStatus(gridDim.x);
    __syncthreads();
    __threadfence();
    if (GID == 0) atomicExch(initialized, 1);
    if (TID == 0) while (!atomicAdd(initialized, 0)) {}
    __threadfence();
    __syncthreads();
    if (BID == 0) {
        Scan(scan).InclusiveSum(item, item, total);
        if (TID == 0) state.SetInclusive(0, total);
    } else {
        Prefix prefix(state, storage, {}, BID);
        Scan(scan).InclusiveSum(item, item, prefix);
    }
    z[GID] = item;
}

// ---- Cooperative groups ----

KERNEL(tile_reduce_and_scan) {
    auto tile = cg::tiled_partition<16>(cg::this_thread_block());
    z[TID] = cg::reduce(tile, float(x[TID]), cg::plus<float>()) + cg::inclusive_scan(tile, x[TID]);
}

KERNEL(tile_of_two_warps) {
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    z[TID] = cg::reduce(tile, x[TID], cg::plus<int>());
}

KERNEL(aggregated_atomic) {
    if (x[TID] % 2) return;
    auto group = cg::coalesced_threads();
    int first = 0;
    if (group.thread_rank() == 0) first = atomicAdd(zeros, group.size());
    z[group.shfl(first, 0) + group.thread_rank()] = 4;
}

KERNEL(labelled_partition) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    z[TID] = cg::reduce(cg::labeled_partition(warp, TID % 2), x[TID], cg::greater<int>());
}

KERNEL(tile_sync_for_a_block) {
    __shared__ int s[64];
    s[TID] = x[TID];  // <-
    cg::tiled_partition<32>(cg::this_thread_block()).sync();
    z[TID] = s[63 - TID];  // <-
}

KERNEL(grid_ranks) {
    auto grid = cg::this_grid();
    z[grid.thread_rank()] = grid.size();
}

// ---- Asynchronous copies ----

KERNEL(two_stage_pipeline) {
    __shared__ int s[2][64];
    int sum = 0;
    __pipeline_memcpy_async(&s[0][TID], &x[TID], 4);
    __pipeline_commit();
    for (int tile = 1; tile <= 4; tile++) {
        if (tile < 4) __pipeline_memcpy_async(&s[tile % 2][TID], &x[64 * tile + TID], 4);
        __pipeline_commit();
        __pipeline_wait_prior(1);
        __syncthreads();
        sum += s[1 - tile % 2][63 - TID];
        __syncthreads();
    }
    z[TID] = sum;
}

KERNEL(copy_not_waited_for) {
    __shared__ int s[64];
    __pipeline_memcpy_async(&s[TID], &x[TID], 4);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    z[TID] = s[TID];  // <-
}

KERNEL(stage_refilled_before_it_is_read) {
    __shared__ int s[64];
    for (int tile = 0; tile < 2; tile++) {
        __pipeline_memcpy_async(&s[TID], &x[64 * tile + TID], 4);
        __pipeline_commit();
    }
    __pipeline_wait_prior(1);
    z[TID] = s[TID];  // <-
}

KERNEL(copy_without_a_barrier) {
    __shared__ int s[64];
    __pipeline_memcpy_async(&s[TID], &x[TID], 4);  // <-
    __pipeline_commit();
    __syncthreads();
    __pipeline_wait_prior(0);
    z[TID] = s[63 - TID];  // <-
}

KERNEL(copy_past_the_end) {
    __shared__ int s[64];
    __pipeline_memcpy_async(&s[TID], &x[200 + TID], 4);  // <-
}

KERNEL(group_copy) {
    __shared__ int s[100];
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, s, x, sizeof s);
    cg::wait(block);
    z[TID] = s[99 - TID];
}

#pragma nv_diag_suppress static_var_with_dynamic_init

KERNEL(copy_on_a_barrier_object) {
    __shared__ int s[64];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    auto block = cg::this_thread_block();
    if (TID == 0) init(&barrier, 64);
    block.sync();
    int sum = 0;
    for (int tile = 0; tile < 4; tile++) {
        cuda::memcpy_async(block, s, x + 64 * tile, sizeof s, barrier);
        barrier.arrive_and_wait();
        sum += s[63 - TID];
        barrier.arrive_and_wait();
    }
    z[TID] = sum;
}

KERNEL(block_pipeline) {
    __shared__ int s[2][64];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto block = cg::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state);
    int sum = 0;
    for (int tile = 0, fetched = 0; tile < 4; tile++) {
        for (; fetched < 4 && fetched < tile + 2; fetched++) {
            pipeline.producer_acquire();
            cuda::memcpy_async(block, s[fetched % 2], x + 64 * fetched, sizeof s[0], pipeline);
            pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        sum += s[tile % 2][63 - TID];
        pipeline.consumer_release();
    }
    z[TID] = sum;
}
