/* Whether an earlier access happens before what the running thread does now. */
#pragma once

#include "runtime.h"

INLINE bool is_own(Stamp stamp) { return stamp >= block.start && thread_of(stamp) == self->index; }

/* By program order, a barrier or __syncwarp. The stamp is of this block. */
INLINE bool is_synchronised(Stamp stamp) {
    if (stamp < block.barrier) return true;
    const Thread *thread = self;
    u32 other = thread_of(stamp);
    if (other == thread->index || stamp < thread->warp->seen[other / WARP_SIZE]) return true;
    return stamp < thread->partly_synced && other / WARP_SIZE == thread->registers.warpid &&
           stamp < thread->seen[other % WARP_SIZE];
}

/* Shared memory is new in each block, so stamps left there by earlier ones mean nothing. */
INLINE bool is_ordered(const Region *region, Stamp stamp) {
    if (stamp >= block.start ? is_synchronised(stamp) : stamp < launch_start || region->space == SHARED) return true;
    return block.acquired_by_any && is_released(stamp);
}
