/* What orders the accesses of different threads: barriers, and the PTX memory model's releases and acquires.
 *
 * A fence covers the accesses that are ordered before it. An atomic write leaves the fences that its thread has
 * released on that one cell, a flag. A thread that reads the flag has seen them, and acquires them at its own
 * next fence. Threads that meet at a barrier or a warp operation pool what they know. */
#include "ordering.h"

/* It covers accesses before these times: its thread's, its warp's and its block's. */
typedef struct {
    Time time, warp_time, block_time;
    u32 thread;
} Fence;

/* What a flag passes on, by the scope of its reader. */
typedef struct { FenceSet to[SCOPE_COUNT]; } Release;

/* Each fence and release is kept, so an endless loop of them must run out of steps before it runs out of memory. */
enum { FENCE_STEPS = 512 };

Time now;
Times ptx_times;

static Fence *fences; /* In order of time. */
static Release *releases;
static u64 fence_count, fence_capacity, release_count, release_capacity;

/* A lane that is not informed knows what the block did at its last barrier. */
static Knowledge of_block, of_thread[MAX_THREADS];
static u32 informed[MAX_WARPS], informed_warps;
static u32 with_news[MAX_WARPS]; /* Lanes that know more than the rest of their warp. */
static bool block_knows;

/* ---- Who knows what ---- */

static const Knowledge *known_by(const Thread *thread) {
    return informed[thread->registers.warpid] & thread->lane_bit ? &of_thread[thread->index] : &of_block;
}

static Knowledge *to_inform(const Thread *thread) {
    Knowledge *knowledge = &of_thread[thread->index];
    u32 warp = thread->registers.warpid;
    if (known_by(thread) != knowledge) *knowledge = of_block;
    informed[warp] |= thread->lane_bit;
    with_news[warp] |= thread->lane_bit;
    informed_warps |= 1u << warp;
    block_knows = true;
    return knowledge;
}

static void join(Knowledge *into, const Knowledge *other) {
    unite(&into->acquired, &other->acquired);
    unite(&into->tickets, &other->tickets);
    for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
        unite(&into->seen[scope], &other->seen[scope]);
        unite(&into->released[scope], &other->released[scope]);
    }
    into->observed = MAX(into->observed, other->observed);
}

void collect_knowledge(Knowledge *pool, const Warp *warp, u32 lanes) {
    FOR_EACH_BIT(lane, lanes & informed[warp - block->warps]) join(pool, known_by(&warp->lanes[lane]));
}

void spread_knowledge(const Knowledge *pool, const Warp *warp, u32 lanes) {
    if (block_knows) FOR_EACH_BIT(lane, lanes) join(to_inform(&warp->lanes[lane]), pool);
}

/* One lane often takes a ticket and hands it to the rest in a shuffle or a vote. */
void share_knowledge(const Warp *warp, u32 lanes) {
    if (LIKELY(!block_knows) || !(with_news[warp - block->warps] & lanes)) return;
    Knowledge pool = of_block;
    collect_knowledge(&pool, warp, lanes);
    FOR_EACH_BIT(lane, lanes) *to_inform(&warp->lanes[lane]) = pool;
    if (lanes == warp->live) with_news[warp - block->warps] = 0;
}

static void forget_threads(void) {
    FOR_EACH_BIT(warp, informed_warps) informed[warp] = with_news[warp] = 0;
    informed_warps = 0;
}

void start_ordering_launch(void) {
    fence_count = release_count = 0;
    ptx_times.launch_start = tick();
}

Time start_ordering_block(void) {
    if (block_knows) of_block = (Knowledge){0};
    block_knows = false;
    forget_threads();
    ptx_times.last_subtle_order = 0;
    return ptx_times.block_start = ptx_times.barrier = tick();
}

/* ---- Barriers ---- */

void order_block(void) {
    ptx_times.barrier = tick();
    FOR_EACH_BIT(warp, informed_warps) collect_knowledge(&of_block, &block->warps[warp], ALL_LANES);
    forget_threads();
}

void order_lanes(Warp *warp, u32 mask) {
    u32 lanes = mask & warp->existing;
    ptx_times.last_subtle_order = tick();
    if (lanes == warp->existing) {
        warp->seen[warp - block->warps] = now;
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

/* ---- Fences ---- */

void ptx_acquire(Scope reach) {
    if (!block_knows) return;
    Knowledge *knowledge = to_inform(self);
    for (Scope scope = 0; scope <= reach; scope++) unite(&knowledge->acquired, &knowledge->seen[scope]);
}

/* It passes on even what the thread has only seen, as it does on hardware. */
void ptx_release(Scope reach) {
    if (!checks_races()) return;
    const Warp *warp = self->warp;
    ptx_fuel -= FENCE_STEPS;
    MAKE_ROOM(fences, fence_count, fence_capacity);
    Time warp_time = MAX(warp->seen[self->registers.warpid], self->partly_synced);
    fences[fence_count++] = (Fence){tick(), warp_time, MAX(ptx_times.barrier, warp->counted_barrier), self->index};
    tick();
    Knowledge *knowledge = to_inform(self);
    FenceSet released = {1, {{fence_count - 1, fence_count}}};
    unite(&released, &knowledge->released[BLOCK_SCOPE]);
    for (Scope scope = 0; scope < SCOPE_COUNT; scope++) unite(&released, &knowledge->seen[scope]);
    for (Scope scope = 0; scope <= reach; scope++) unite(&knowledge->released[scope], &released);
}

bool follows_a_fence(void) { return known_by(self)->released[BLOCK_SCOPE].count; }

/* ---- Flags ---- */

static Release release_on(const Region *region, const Flag *flag) {
    Release release = {0};
    if (flag->raised >= (region->space == SHARED ? ptx_times.block_start : ptx_times.launch_start))
        release = releases[flag->raised % TICK];
    if (flag->raised < ptx_times.block_start) release.to[BLOCK_SCOPE] = (FenceSet){0};
    return release;
}

/* A store replaces what the flag passed on, and an update adds to it. */
void raise_flag(const Region *region, Flag *flag, Action action) {
    if (!follows_a_fence()) {
        if (action == WRITE) flag->raised = 0;
        return;
    }
    Release before = release_on(region, flag), after = action == UPDATE ? before : (Release){0};
    for (Scope scope = 0; scope < SCOPE_COUNT; scope++) unite(&after.to[scope], &known_by(self)->released[scope]);
    if (!memcmp(&after, &before, sizeof after)) return;
    if (!release_count || memcmp(&after, &releases[release_count - 1], sizeof after)) {
        ptx_fuel -= FENCE_STEPS / 4;
        MAKE_ROOM(releases, release_count, release_capacity);
        releases[release_count++] = after;
    }
    flag->raised = now | (release_count - 1);
}

void read_flag(const Region *region, Flag *flag, Time written, bool is_ticket) {
    flag->last_read = now;
    if (written < (region->space == SHARED ? ptx_times.block_start : ptx_times.launch_start)) return;
    Knowledge *knowledge = to_inform(self);
    knowledge->observed = MAX(knowledge->observed, written);
    if (flag->raised < ptx_times.launch_start) return;
    Release release = release_on(region, flag);
    for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
        unite(&knowledge->seen[scope], &release.to[scope]);
        if (is_ticket) unite(&knowledge->tickets, &release.to[scope]);
    }
    ptx_times.last_subtle_order = MAX(ptx_times.last_subtle_order, written);
}

/* An atomic write needs no fence to precede whoever read its result, as when the last block resets a counter. */
bool is_observed(const Flag *flag, Stamp atomic_write) {
    return time_of(atomic_write) <= MIN(flag->last_read, known_by(self)->observed);
}

/* ---- What fences cover ---- */

static u64 first_fence_after(Stamp stamp) {
    u64 low = 0, high = fence_count;
    while (low < high) {
        u64 middle = (low + high) / 2;
        if (fences[middle].time > stamp) high = middle;
        else low = middle + 1;
    }
    return low;
}

static bool covers(const Fence *fence, Stamp stamp) {
    u32 thread = thread_of(stamp);
    return thread == fence->thread || stamp < fence->block_time ||
           (thread / WARP_SIZE == fence->thread / WARP_SIZE && stamp < fence->warp_time);
}

static bool any_covers(const FenceSet *set, FenceRun candidates, Stamp stamp) {
    for (const FenceRun *run = set->runs; run < set->runs + set->count; run++)
        for (u32 fence = MAX(run->first, candidates.first); fence < MIN(run->end, candidates.end); fence++)
            if (covers(&fences[fence], stamp)) return true;
    return false;
}

Order order_through_flags(Stamp stamp) {
    const Knowledge *knowledge = known_by(self);
    if (!fence_count || stamp > knowledge->observed) return UNORDERED;
    FenceRun of_its_block = {first_fence_after(stamp), first_fence_after(block_end(block_at(stamp)))};
    if (any_covers(&knowledge->acquired, of_its_block, stamp)) return ORDERED;
    if (any_covers(&knowledge->tickets, of_its_block, stamp)) return UNACQUIRED_TICKET;
    for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
        if (any_covers(&knowledge->seen[scope], of_its_block, stamp)) return UNACQUIRED;
    return UNORDERED;
}
