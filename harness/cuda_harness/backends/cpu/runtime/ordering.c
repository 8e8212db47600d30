/* What orders the accesses of different threads: barriers, and fences followed by atomics.
 *
 * Barriers are tracked exactly. For fences one time stands in for a vector clock: a thread that reads
 * what an atomic wrote at time t is ordered after everything released by t, through whichever flag.
 * That can only hide a race, never invent one, and costs the same for a million threads as for two. */
#include "ordering.h"

typedef struct {
    /* It covers accesses before these times: its thread's, its warp's and its block's. */
    Time time, warp_time, block_time;
    Time published; /* By the first atomic write that it is ordered before; 0 until then. */
    u64 next_unpublished;
    u32 thread;
    Scope scope;
} Fence;

/* Each fence is kept, so an endless loop of them must run out of steps before it runs out of memory. */
enum { FENCE_STEPS = 512 };

Time now, launch_start;
Times ptx_times;

static Fence *fences; /* In order of time. */
static u64 fence_count, fence_capacity, first_of_block;
static u64 unpublished; /* A list of fences, by index plus one. */

/* ---- Barriers ---- */

void order_block(void) {
    ptx_times.barrier = tick();
    block.acquired_by_all = block.acquired_by_any;
}

void order_lanes(Warp *warp, u32 mask) {
    u32 lanes = mask & warp->existing;
    ptx_times.last_subtle_order = tick();
    if (lanes == warp->existing) {
        warp->seen[warp - block.warps] = now;
        return;
    }
    Time joined[WARP_SIZE] = {0};
    FOR_EACH_BIT(lane, lanes) joined[lane] = now;
    FOR_EACH_BIT(lane, lanes)
        FOR_EACH_BIT(other, ~lanes) joined[other] = MAX(joined[other], warp->lanes[lane].seen[other]);
    FOR_EACH_BIT(lane, lanes) {
        memcpy(warp->lanes[lane].seen, joined, sizeof joined);
        warp->lanes[lane].partly_synced = now;
    }
}

/* ---- Releasing ---- */

void reset_fences(void) { fence_count = first_of_block = unpublished = 0; }

/* Keeps those that later blocks can learn of. */
void retire_block_fences(void) {
    u64 kept = first_of_block;
    for (const Fence *fence = fences + first_of_block; fence < fences + fence_count; fence++)
        if (fence->published && fence->scope == DEVICE_SCOPE) fences[kept++] = *fence;
    fence_count = first_of_block = kept;
    unpublished = 0;
}

bool follows_a_fence(void) {
    if (self->last_fence >= ptx_times.block_start) return true;
    if (fence_count == first_of_block) return false;
    for (const Warp *warp = block.warps; warp < block.warps + block.warp_count; warp++)
        if (warp->first_fence >= ptx_times.block_start && is_synchronised(warp->first_fence)) return true;
    return false;
}

void ptx_fence(Scope scope) {
    Warp *warp = self->warp;
    ptx_fuel -= FENCE_STEPS;
    if (fence_count == fence_capacity) {
        fences = resized(fences, (2 * fence_count + 64) * sizeof(Fence));
        fence_capacity = 2 * fence_count + 64;
    }
    Time warp_time = MAX(warp->seen[self->registers.warpid], self->partly_synced);
    Time block_time = MAX(ptx_times.barrier, warp->counted_barrier);
    fences[fence_count++] = (Fence){tick(), warp_time, block_time, 0, unpublished, self->index, scope};
    unpublished = fence_count;
    self->last_fence = ptx_times.present;
    if (warp->first_fence < ptx_times.block_start) warp->first_fence = self->last_fence;
    tick();
}

/* Called on every atomic write, which gets a time of its own. */
void publish_fences(void) {
    tick();
    for (u64 *link = &unpublished; *link;) {
        Fence *fence = &fences[*link - 1];
        if (is_synchronised(stamp_at(fence->time, fence->thread))) {
            fence->published = now;
            *link = fence->next_unpublished;
        } else {
            link = &fence->next_unpublished;
        }
    }
}

/* ---- Acquiring ---- */

void acquire(Time time) {
    if (time < launch_start) return;
    self->acquired = MAX(self->acquired, time);
    block.acquired_by_any = MAX(block.acquired_by_any, time);
    ptx_times.last_subtle_order = MAX(ptx_times.last_subtle_order, time);
}

/* One lane often takes a ticket and hands it to the rest in a shuffle or a vote. */
void share_acquired(Warp *warp, u32 lanes) {
    Time latest = 0;
    FOR_EACH_BIT(lane, lanes) latest = MAX(latest, warp->lanes[lane].acquired);
    FOR_EACH_BIT(lane, lanes) warp->lanes[lane].acquired = latest;
}

static const Fence *first_fence_after(Stamp stamp) {
    u64 low = 0, high = fence_count;
    while (low < high) {
        u64 middle = (low + high) / 2;
        if (fences[middle].time > stamp) high = middle;
        else low = middle + 1;
    }
    return fences + low;
}

static bool covers(const Fence *fence, Stamp stamp) {
    u32 thread = thread_of(stamp);
    if (fence->scope == BLOCK_SCOPE && stamp < ptx_times.block_start) return false;
    return thread == fence->thread || stamp < fence->block_time ||
           (thread / WARP_SIZE == fence->thread / WARP_SIZE && stamp < fence->warp_time);
}

static Time acquired_time(void) { return MAX(self->acquired, block.acquired_by_all); }

bool is_released(Stamp stamp) {
    Time acquired = acquired_time();
    if (stamp > acquired || !fence_count) return false;
    u64 index = block_at(stamp);
    Time end = index == block.index ? acquired : MIN(acquired, block_start(index + 1));
    for (const Fence *fence = first_fence_after(stamp); fence < fences + fence_count && fence->time < end; fence++)
        if (fence->published && fence->published <= acquired && covers(fence, stamp)) return true;
    return false;
}

/* An atomic write needs no fence to precede whoever read its result, as when the last block resets a counter. */
bool is_observed(Stamp atomic_write) { return time_of(atomic_write) <= acquired_time(); }
