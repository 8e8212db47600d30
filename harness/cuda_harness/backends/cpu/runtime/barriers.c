/* Barriers between warps. Exited threads count as arrived, as on hardware. */
#include "runtime.h"

enum { BARRIER_COUNT = 16 };

/* One that the whole block must reach, such as __syncthreads. */
static struct {
    u32 arrived, votes, id;
    Thread *first;
    bool is_split; /* Threads wait on different barrier numbers, so it can never open. */
} meeting;

/* One with a thread count. Whole warps arrive, from wherever they like. */
typedef struct {
    u32 arrived, votes, waiting_warps;
    Time seen[MAX_WARPS], acquired;
} CountedBarrier;

typedef struct { u32 id, threads; bool waits, vote; } Arrival;

static CountedBarrier counted[BARRIER_COUNT];
static u32 counted_in_use;

void reset_barriers(void) {
    meeting.arrived = meeting.votes = meeting.is_split = 0;
    FOR_EACH_BIT(id, counted_in_use) counted[id] = (CountedBarrier){0};
    counted_in_use = 0;
}

static void unpark(Warp *warp, u32 votes) {
    warp->ready |= warp->parked;
    warp->parked = 0;
    warp->held = false;
    warp->barrier_votes = votes;
}

static u32 park(Site site) {
    self->site = site;
    self->warp->parked |= self->lane_bit;
    suspend();
    return self->warp->barrier_votes;
}

static void open_meeting(void) {
    if (meeting.is_split) return;
    order_block();
    for (u32 index = 0; index < block.warp_count; index++) unpark(&block.warps[index], meeting.votes);
    meeting.arrived = meeting.votes = 0;
}

static COLD void report_different_barriers(Site site) {
    Party first = party_of(meeting.first, meeting.first->site, READ);
    report((Record){DIFFERENT_BARRIERS, .party = first, .other = party_of(self, site, READ)});
}

u32 ptx_barrier(u32 id, pred vote, Site site, Path path) {
    self->path = path;
    self->site = site;
    if (!meeting.arrived++) {
        meeting.first = self;
        meeting.id = id;
    } else if (UNLIKELY(path != meeting.first->path || id != meeting.id)) {
        report_different_barriers(site);
        meeting.is_split |= id != meeting.id;
    }
    meeting.votes += vote;
    self->warp->parked |= self->lane_bit;
    if (meeting.arrived == block.live) open_meeting();
    suspend();
    return self->warp->barrier_votes;
}

static void open_counted(CountedBarrier *barrier) {
    FOR_EACH_BIT(index, barrier->waiting_warps) {
        Warp *warp = &block.warps[index];
        for (u32 other = 0; other < block.warp_count; other++)
            warp->seen[other] = MAX(warp->seen[other], barrier->seen[other]);
        FOR_EACH_BIT(lane, warp->live) warp->lanes[lane].acquired = MAX(warp->lanes[lane].acquired, barrier->acquired);
        warp->counted_barrier = now;
        unpark(warp, barrier->votes);
    }
    *barrier = (CountedBarrier){0};
}

static void arrive_as_warp(Warp *warp, u32 lanes) {
    const Thread *leader = &warp->lanes[__builtin_ctz(lanes)];
    const Arrival *arrival = leader->operands;
    CountedBarrier *barrier = &counted[arrival->id];
    counted_in_use |= 1u << arrival->id;
    order_lanes(warp, ALL_LANES);
    for (u32 other = 0; other < block.warp_count; other++)
        barrier->seen[other] = MAX(barrier->seen[other], warp->seen[other]);
    barrier->acquired = MAX(barrier->acquired, leader->acquired);
    FOR_EACH_BIT(lane, lanes) barrier->votes += ((Arrival *)warp->lanes[lane].operands)->vote;
    warp->held = arrival->waits;
    barrier->waiting_warps |= (u32)arrival->waits << (warp - block.warps);
    barrier->arrived += WARP_SIZE;
    if (barrier->arrived >= arrival->threads) open_counted(barrier);
}

u32 ptx_counted_barrier(u32 id, u32 threads, pred waits, pred vote, Site site) {
    gather(ALL_LANES, arrive_as_warp, &(Arrival){id % BARRIER_COUNT, threads, waits, vote}, site);
    return self->warp->held && waits ? park(site) : self->warp->barrier_votes;
}

/* Called when a thread has exited. */
void excuse_from_barriers(void) {
    if (meeting.arrived == block.live) open_meeting();
}

static const Thread *first_in(const Warp *warp, u32 lanes) { return &warp->lanes[__builtin_ctz(lanes)]; }

static void report_stuck(Kind kind, const Thread *waiter, const Thread *absent) {
    Party party = party_of(waiter, waiter->site, READ), other = party_of(absent, absent->site, READ);
    report((Record){kind, .detail = waiter->mask, .party = party, .other = other});
}

static u32 lanes_elsewhere(const Warp *warp, const Thread *waiter) {
    u32 elsewhere = waiter->mask & warp->live;
    FOR_EACH_BIT(lane, elsewhere & warp->gathering) {
        const Thread *peer = &warp->lanes[lane];
        if (peer->mask == waiter->mask && peer->resolver == waiter->resolver) elsewhere &= ~peer->lane_bit;
    }
    return elsewhere;
}

/* No thread can move. A warp operation goes on without its missing lanes, in case that is allowed. */
void break_deadlock(void) {
    const Thread *parked = NULL;
    for (Warp *warp = block.warps; warp < block.warps + block.warp_count; warp++) {
        if (warp->gathering) {
            const Thread *waiter = first_in(warp, warp->gathering);
            u32 missing = lanes_elsewhere(warp, waiter);
            report_stuck(STUCK_IN_WARP, waiter, first_in(warp, missing));
            return resolve_gather(warp, waiter, waiter->mask & warp->live & ~missing);
        }
        if (warp->parked && !parked) parked = first_in(warp, warp->parked);
    }
    report_stuck(STUCK_AT_BARRIER, parked, parked);
    stop(FINISHED);
}
