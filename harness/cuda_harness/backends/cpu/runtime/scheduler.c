/* Which thread runs next. A thread runs until it ends or has to wait, and a warp goes as far as it can before
 * the next one starts. schedules.c chooses among those that are ready. Nothing here depends on the host. */
#include "runtime.h"

/* Reads of a flag in a row before the others get a turn, and turns with no news before giving up. */
enum { POLLS_PER_TURN = 16, FRUITLESS_TURNS = 2048, TURNS_OF_A_DEADLOCK = 32 };

ThreadRegisters *ptx_thread;

static void (*run_kernel)(void);
static Warp *last_refuelled;
static u32 fruitless_turns;
/* The last atomic or volatile access, and what it found there. */
static struct { const u8 *place; u128 value; u32 width; Site site; } last_access;

/* ---- Laying out ---- */

static void place_thread(Block *slot, u32 index) {
    const u32 *shape = slot->shape;
    u32 lane = index % WARP_SIZE, warp = index / WARP_SIZE;
    drop_copies(&slot->threads[index]);
    slot->threads[index] = (Thread){
        .registers = {{index % shape[0], index / shape[0] % shape[1], index / shape[0] / shape[1]}, lane, warp},
        .index = index,
        .lane_bit = 1u << lane,
        .warp = &slot->warps[warp],
        .frames = slot->frames[index],
        .seen = memset(slot->lane_clocks[index], 0, sizeof slot->lane_clocks[index]),
    };
}

void arrange_threads(Block *slot, void (*kernel)(void)) {
    run_kernel = kernel;
    /* A launch that stopped early left threads waiting. */
    if (!slot->live && !memcmp(slot->shape, ptx_launch.ntid, sizeof slot->shape)) return;
    memcpy(slot->shape, ptx_launch.ntid, sizeof slot->shape);
    slot->thread_count = slot->shape[0] * slot->shape[1] * slot->shape[2];
    slot->warp_count = (slot->thread_count + WARP_SIZE - 1) / WARP_SIZE;
    for (u32 index = 0; index < slot->thread_count; index++) place_thread(slot, index);
    for (u32 index = 0; index < slot->warp_count; index++) {
        u32 lanes = MIN(slot->thread_count - index * WARP_SIZE, WARP_SIZE);
        slot->warps[index] =
            (Warp){.lanes = &slot->threads[index * WARP_SIZE], .existing = ALL_LANES >> (WARP_SIZE - lanes)};
    }
}

#define FOR_EACH_WARP(warp) for (Warp *warp = block->warps; warp < block->warps + block->warp_count; warp++)

void wake_block(void) {
    FOR_EACH_WARP(warp) warp->live = warp->ready = warp->existing;
    block->live = block->thread_count;
    last_refuelled = NULL;
    reset_barriers();
}

/* ---- Choosing ---- */

INLINE Thread *take_ready(Warp *warp) {
    u32 lane = LIKELY(!interleaves) ? __builtin_ctz(warp->ready) : choose(warp->ready);
    warp->ready &= ~(1u << lane);
    return &warp->lanes[lane];
}

INLINE bool can_go_on(const Warp *warp) { return warp->ready || (warp->converging && !warp->paused); }

/* The usual schedule goes round the warps from `first`. */
static Thread *find_ready(Warp *first) {
    Warp *warp = first;
    if (LIKELY(!interleaves)) {
        while (!can_go_on(warp)) {
            if (++warp == block->warps + block->warp_count) warp = block->warps;
            if (warp == first) return NULL;
        }
    } else {
        u32 candidates = 0;
        FOR_EACH_WARP(each) candidates |= (u32)can_go_on(each) << (each - block->warps);
        if (!candidates) return NULL;
        warp = &block->warps[choose(candidates)];
    }
    if (!warp->ready) release_converged(warp);
    return take_ready(warp);
}

/* `first` is a warp of the running block, which matters only if that is the one resident. */
static Thread *start_turn(Warp *first) {
    enter_next_block();
    fruitless_turns++;
    FOR_EACH_WARP(warp) {
        warp->ready |= warp->polling | warp->paused;
        warp->polling = warp->paused = 0;
    }
    Thread *thread;
    while (!(thread = find_ready(first))) break_deadlock();
    return thread;
}

INLINE Thread *next_thread(void) {
    Warp *warp = self->warp;
    return warp->ready ? take_ready(warp) : find_ready(warp) ?: start_turn(warp);
}

/* ---- Switching ---- */

static NORETURN void run_threads(void);

INLINE void make_running(Thread *thread) {
    ptx_thread = &thread->registers;
    ptx_times.present = stamp_at(now, thread->index);
}

/* Makes sure that the running thread has a fiber. `current` is the one that we are on. */
INLINE Fiber *running_fiber(Fiber *current) {
    if (!self->fiber && !(self->fiber = new_fiber(run_threads))) {
        self->fiber = current;
        stop(OUT_OF_MEMORY);
    }
    return self->fiber;
}

/* The caller has put the running thread in one of its warp's waiting sets. */
void suspend(void) {
    Thread *waiting = self, *next = next_thread();
    if (next == waiting) return;
    make_running(next);
    switch_fiber(waiting->fiber, running_fiber(waiting->fiber));
}

/* Makes `next` the running thread. Returns the fiber that the last one leaves vacant. */
INLINE Fiber *hand_over(Thread *next) {
    Fiber *fiber = self->fiber;
    self->fiber = NULL;
    make_running(next);
    return fiber;
}

INLINE Fiber *retire(void) {
    Thread *thread = self;
    if (UNLIKELY(thread->copies)) {
        ptx_land_copies();
        drop_copies(thread);
    }
    thread->warp->live &= ~thread->lane_bit;
    if (--block->live) {
        if (thread->warp->gathering) excuse_from_gathers(thread->warp);
        excuse_from_barriers();
        return hand_over(next_thread());
    }
    if (!replace_block()) stop(FINISHED);
    fruitless_turns = 0;
    return hand_over(start_turn(block->warps));
}

static NORETURN void abandon(Fiber *fiber) {
    Fiber *next = running_fiber(fiber);
    release_fiber(fiber);
    switch_fiber(fiber, next);
    __builtin_unreachable();
}

/* A fiber's body. Threads that never wait all run on the same one, as a plain loop. */
static void run_threads(void) {
    for (;;) {
        ptx_thread->frame_count = self->polls = self->strong_accesses = self->guesses = 0;
        run_kernel();
        Fiber *vacant = retire();
        if (self->fiber) abandon(vacant);
        self->fiber = vacant;
    }
}

void ptx_exit(void) { abandon(retire()); }

static NORETURN void start_threads(void) {
    admit_first_blocks();
    Fiber *fiber = hand_over(start_turn(block->warps));
    self->fiber = fiber;
    run_threads();
}

/* Returns when the launch has stopped, or false if there is no memory to start it. */
bool run_grid(void) {
    release_all_fibers();
    start_first_round();
    fruitless_turns = last_access.width = 0;
    make_running(block->threads);
    if (!(self->fiber = new_fiber(start_threads))) return false;
    switch_fiber(&host_fiber, self->fiber);
    return true;
}

/* ---- Giving way ---- */

/* Called between slices of fuel. A warp that had a whole slice to itself may be waiting for another. */
void pause_if_hogging(void) {
    bool is_hogging = self->warp == last_refuelled;
    last_refuelled = is_hogging ? NULL : self->warp;
    if (!is_hogging) return;
    if (!self->polls) fruitless_turns = 0;
    self->warp->paused |= self->lane_bit;
    suspend();
}

/* A block that waits for one that is not resident would look like an endless loop. */
static void count_poll(const Region *region, u64 offset, u32 width, Site site) {
    u64 sighting = (ADDRESS(region - regions) + offset) * 0x9e3779b97f4a7c15 + bytes_at(region, offset, width);
    if (!interleaves && sighting != self->last_poll) fruitless_turns = 0;
    self->last_poll = sighting;
    if (fruitless_turns > FRUITLESS_TURNS && region->space == GLOBAL && !is_all_admitted())
        ptx_refuse("a wait for a later block (grid-wide synchronisation)", site);
}

/* Called before an atomic or volatile access. A lane that seems to spin does not keep its warp from converging. */
void give_way(const Region *region, u64 offset, u32 width, bool may_be_waiting, Site site) {
    if (region->space == LOCAL) return;
    bool has_polled_enough = may_be_waiting && self->polls++ && self->polls % POLLS_PER_TURN == 1;
    if (has_polled_enough) count_poll(region, offset, width, site);
    if (ends_turn() || has_polled_enough) {
        *(self->polls > POLLS_PER_TURN ? &self->warp->polling : &self->warp->paused) |= self->lane_bit;
        suspend();
    }
    if (!interleaves) return;
    if (self->polls <= POLLS_PER_TURN || memcmp(last_access.place, &last_access.value, last_access.width))
        fruitless_turns = 0;
    last_access = (typeof(last_access)){region->data + offset, bytes_at(region, offset, width), width, site};
}

/* Called when the steps have run out. In another schedule there are many times what the usual one took. */
void report_any_deadlock(void) {
    if (interleaves && is_all_admitted() && fruitless_turns > TURNS_OF_A_DEADLOCK && last_access.width)
        report_and_stop(DEADLOCK, NULL, last_access.site);
}
