/* Operations between the lanes of a warp. Each lane posts its operands and waits; the last to come
 * works out everyone's results. */
#include "runtime.h"

#define OPERANDS(Type, lane) ((Type *)warp->lanes[lane].operands)

/* `lanes` all wait for what `thread` does. */
void resolve_gather(Warp *warp, const Thread *thread, u32 lanes) {
    warp->gathering &= ~lanes;
    warp->ready |= lanes;
    share_knowledge(warp, lanes);
    thread->resolver(warp, lanes);
}

static void resolve_if_complete(Warp *warp, const Thread *thread) {
    u32 lanes = thread->mask & warp->live;
    if (lanes & ~warp->gathering) return;
    FOR_EACH_BIT(lane, lanes)
        if (warp->lanes[lane].mask != thread->mask || warp->lanes[lane].resolver != thread->resolver) return;
    resolve_gather(warp, thread, lanes);
}

/* Lanes meet when they name the same operation and mask; since Volta it need not be the same instruction. */
void gather(u32 mask, Resolver *resolver, void *operands, Site site) {
    Thread *thread = self;
    if (UNLIKELY(!(mask & thread->lane_bit))) {
        report((Record){OUTSIDE_MASK, .detail = mask, .party = party_of(thread, site, READ)});
        mask = thread->lane_bit;
    }
    thread->mask = mask;
    thread->resolver = resolver;
    thread->operands = operands;
    thread->site = site;
    thread->warp->gathering |= thread->lane_bit;
    resolve_if_complete(thread->warp, thread);
    suspend();
}

/* Called when a lane has exited. */
void excuse_from_gathers(Warp *warp) {
    FOR_EACH_BIT(lane, warp->gathering)
        if (warp->gathering >> lane & 1) resolve_if_complete(warp, &warp->lanes[lane]);
}

/* ---- Convergence ---- */

/* What it costs the host, so that a spin on a volatile flag runs out of steps as soon as any other loop. */
enum { CONVERGENCE_STEPS = 16 };

u32 ptx_converge(u32 order, Path path) {
    ptx_fuel -= CONVERGENCE_STEPS;
    self->order = order;
    self->path = path;
    self->warp->converging |= self->lane_bit;
    suspend();
    return self->mask;
}

/* No lane can move. Those at the earliest line go first, since they may yet catch up with the others. */
void release_converged(Warp *warp) {
    const Thread *earliest = &warp->lanes[__builtin_ctz(warp->converging)];
    FOR_EACH_BIT(lane, warp->converging)
        if (warp->lanes[lane].order < earliest->order) earliest = &warp->lanes[lane];
    FOR_EACH_BIT(lane, warp->converging)
        if (warp->lanes[lane].path == earliest->path) warp->ready |= 1u << lane;
    FOR_EACH_BIT(lane, warp->ready) warp->lanes[lane].mask = warp->ready;
    warp->converging &= ~warp->ready;
}

/* ---- __syncwarp ---- */

static void resolve_sync(Warp *warp, u32 lanes) { order_lanes(warp, warp->lanes[__builtin_ctz(lanes)].mask); }

void ptx_sync_warp(u32 mask, Site site) { gather(mask, resolve_sync, NULL, site); }

/* ---- Shuffles ---- */

typedef struct { u32 value, source, result; bool is_absent; } Exchange;

static void resolve_shuffle(Warp *warp, u32 lanes) {
    FOR_EACH_BIT(lane, lanes) {
        Exchange *exchange = OPERANDS(Exchange, lane);
        exchange->is_absent = !(lanes >> exchange->source & 1);
        exchange->result = exchange->is_absent ? ptx_launch.poison : OPERANDS(Exchange, exchange->source)->value;
    }
}

Flagged ptx_shuffle(Shuffle mode, u32 value, u32 lane, u32 bounds, u32 mask, Site site) {
    s32 own = self->registers.laneid, operand = lane & 31, segment = bounds >> 8 & 31;
    s32 limit = (own & segment) | (bounds & 31 & ~segment);
    s32 source = mode == SHUFFLE_UP     ? own - operand
                 : mode == SHUFFLE_DOWN ? own + operand
                 : mode == SHUFFLE_BFLY ? own ^ operand
                                        : (own & segment) | (operand & ~segment);
    bool in_range = mode == SHUFFLE_UP ? source >= limit : source <= limit;
    Exchange exchange = {.value = value, .source = in_range ? source : own};
    gather(mask, resolve_shuffle, &exchange, site);
    if (UNLIKELY(exchange.is_absent))
        report((Record){ABSENT_LANE, .detail = mask, .offset = source, .party = party_of(self, site, READ)});
    return (Flagged){exchange.result, in_range};
}

/* ---- Votes, matches and reductions ---- */

typedef struct { u64 value; Redux operation; Flagged result; } Tally;

static void resolve_vote(Warp *warp, u32 lanes) {
    u32 ballot = 0;
    FOR_EACH_BIT(lane, lanes) ballot |= OPERANDS(Tally, lane)->value << lane;
    FOR_EACH_BIT(lane, lanes) OPERANDS(Tally, lane)->result = (Flagged){ballot, !ballot || ballot == lanes};
}

static void resolve_match(Warp *warp, u32 lanes) {
    FOR_EACH_BIT(lane, lanes) {
        u32 peers = 0;
        FOR_EACH_BIT(peer, lanes) peers |= (u32)(OPERANDS(Tally, peer)->value == OPERANDS(Tally, lane)->value) << peer;
        OPERANDS(Tally, lane)->result = (Flagged){peers, peers == lanes};
    }
}

static u32 combine(Redux operation, u32 a, u32 b) {
    switch (operation) {
    case REDUX_ADD: return a + b;
    case REDUX_AND: return a & b;
    case REDUX_OR: return a | b;
    case REDUX_XOR: return a ^ b;
    case REDUX_MIN_U32: return MIN(a, b);
    case REDUX_MAX_U32: return MAX(a, b);
    case REDUX_MIN_S32: return MIN((s32)a, (s32)b);
    case REDUX_MAX_S32: return MAX((s32)a, (s32)b);
    }
    __builtin_unreachable();
}

static void resolve_redux(Warp *warp, u32 lanes) {
    const Tally *first = OPERANDS(Tally, __builtin_ctz(lanes));
    u32 total = first->value;
    FOR_EACH_BIT(lane, lanes & (lanes - 1)) total = combine(first->operation, total, OPERANDS(Tally, lane)->value);
    FOR_EACH_BIT(lane, lanes) OPERANDS(Tally, lane)->result.value = total;
}

static Flagged tally(Resolver *resolver, Tally operands, u32 mask, Site site) {
    gather(mask, resolver, &operands, site);
    return operands.result;
}

Flagged ptx_vote(pred vote, u32 mask, Site site) { return tally(resolve_vote, (Tally){.value = vote}, mask, site); }

Flagged ptx_match(u64 value, u32 mask, Site site) { return tally(resolve_match, (Tally){.value = value}, mask, site); }

u32 ptx_redux(Redux operation, u32 value, u32 mask, Site site) {
    return tally(resolve_redux, (Tally){.value = value, .operation = operation}, mask, site).value;
}
