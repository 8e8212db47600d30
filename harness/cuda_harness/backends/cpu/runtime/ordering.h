/* Whether an earlier access happens before what the running thread does now. */
#pragma once

#include "runtime.h"

typedef enum {
    UNORDERED,
    /* It was released through a flag that this thread has read, but the thread has not acquired it. */
    UNACQUIRED,
    UNACQUIRED_TICKET, /* The flag was a counter that the thread itself moved. */
    ORDERED,
} Order;

Order order_through_flags(Stamp stamp);

/* By __syncwarp or a counted barrier. */
INLINE bool is_ordered_by_warps(Stamp stamp) {
    const Thread *thread = self;
    u32 other = thread_of(stamp);
    if (stamp < ptx_times.block_start) return false;
    if (stamp < thread->warp->seen[other / WARP_SIZE]) return true;
    return stamp < thread->partly_synced && other / WARP_SIZE == thread->registers.warpid &&
           stamp < thread->seen[other % WARP_SIZE];
}

INLINE Order order_of(const Region *region, Stamp stamp) {
    if (LIKELY(is_plainly_ordered(&ptx_times, stamp, region->space == SHARED))) return ORDERED;
    if (stamp > ptx_times.last_subtle_order) return UNORDERED;
    return is_ordered_by_warps(stamp) ? ORDERED : order_through_flags(stamp);
}
