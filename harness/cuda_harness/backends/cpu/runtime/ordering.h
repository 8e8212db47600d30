/* Whether an earlier access happens before what the running thread does now. */
#pragma once

#include "runtime.h"

INLINE bool is_own(Stamp stamp) { return stamp >= ptx_times.block_start && is_same_thread(stamp, ptx_times.present); }

/* By program order, a barrier or __syncwarp. The stamp is of this block. */
INLINE bool is_synchronised(Stamp stamp) {
    if (stamp < ptx_times.barrier) return true;
    const Thread *thread = self;
    u32 other = thread_of(stamp);
    if (other == thread->index || stamp < thread->warp->seen[other / WARP_SIZE]) return true;
    return stamp < thread->partly_synced && other / WARP_SIZE == thread->registers.warpid &&
           stamp < thread->seen[other % WARP_SIZE];
}

/* Shared memory is new in each block, so stamps left there by earlier ones mean nothing. */
INLINE bool is_ordered(const Region *region, Stamp stamp) {
    if (stamp >= ptx_times.block_start ? is_synchronised(stamp) : stamp < launch_start || region->space == SHARED)
        return true;
    return block.acquired_by_any && is_released(stamp);
}

/* By the launch, the last barrier or program order alone. It implies `is_ordered`. */
INLINE bool is_plainly_ordered(const Region *region, Stamp stamp) {
    if (LIKELY(stamp >= ptx_times.barrier)) return is_same_thread(stamp, ptx_times.present);
    return region->space == SHARED || stamp < launch_start || stamp >= ptx_times.block_start;
}

/* By __syncwarp, a counted barrier or a fence. */
INLINE bool may_be_subtly_ordered(Stamp stamp) { return stamp <= ptx_times.last_subtle_order; }
