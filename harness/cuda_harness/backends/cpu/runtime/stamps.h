/* A stamp says when, by whom, how and where an access was made: time:36 thread:10 strength:2 site:16.
 * A Time is a stamp with the rest zero, so the two compare directly. Time never restarts between
 * launches, so old stamps need no clearing. */
#pragma once

#include "ptx.h"

typedef u64 Time, Stamp;
typedef struct { Stamp earlier, latest; } Pair; /* Of many accesses, the two that are kept. */

enum { MAX_THREADS = 1024 };
#define TICK (1ull << 28)

INLINE Stamp stamp_at(Time time, u32 thread) { return time | thread << 18; }
INLINE Time time_of(Stamp stamp) { return stamp & -TICK; }
INLINE u32 thread_of(Stamp stamp) { return stamp >> 18 & (MAX_THREADS - 1); }
INLINE pred is_same_thread(Stamp a, Stamp b) { return !thread_of(a ^ b); }
INLINE Strength strength_of(Stamp stamp) { return stamp >> 16 & 3; }

/* What the stamp of an earlier access is compared with. */
typedef struct {
    Stamp present; /* Of the running thread, now. */
    Time block_start, barrier;
    Time last_subtle_order; /* No warp's clocks, and nothing acquired, reach past it. */
} Times;

EXPORT extern Times ptx_times;
