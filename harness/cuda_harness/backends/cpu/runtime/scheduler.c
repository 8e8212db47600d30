/* Which thread runs next. A thread runs until it ends or has to wait, lowest lane first, and a warp
 * goes as far as it can before the next one starts. Nothing here depends on the host. */
#include "runtime.h"

/* Reads of a flag in a row before the others get a turn, and turns with no news before giving up. */
enum { POLLS_PER_TURN = 16, FRUITLESS_ROUNDS = 2048 };

Block block;
ThreadRegisters *ptx_thread;

static void (*run_kernel)(void);
static Region *frame_tables[MAX_THREADS][MAX_FRAMES];
static Time lane_clocks[MAX_THREADS][WARP_SIZE];
static Warp *last_refuelled;
static u32 fruitless_rounds;

static void place_thread(u32 index, const u32 shape[3]) {
    u32 lane = index % WARP_SIZE, warp = index / WARP_SIZE;
    Thread *thread = &block.threads[index];
    thread->registers = (ThreadRegisters){
        {index % shape[0], index / shape[0] % shape[1], index / shape[0] / shape[1]}, lane, warp};
    thread->index = index;
    thread->lane_bit = 1u << lane;
    thread->warp = &block.warps[warp];
    thread->frames = frame_tables[index];
    thread->seen = lane_clocks[index];
    thread->fiber = NULL;
    drop_copies(thread);
}

void arrange_threads(void (*kernel)(void)) {
    static u32 shape[3];
    /* A launch that stopped early left threads waiting. */
    if (block.live || memcmp(shape, ptx_launch.ntid, sizeof shape)) {
        memcpy(shape, ptx_launch.ntid, sizeof shape);
        block.thread_count = shape[0] * shape[1] * shape[2];
        block.warp_count = (block.thread_count + WARP_SIZE - 1) / WARP_SIZE;
        for (u32 index = 0; index < block.thread_count; index++) place_thread(index, shape);
        for (u32 index = 0; index < block.warp_count; index++) {
            u32 lanes = MIN(block.thread_count - index * WARP_SIZE, WARP_SIZE);
            block.warps[index] =
                (Warp){.lanes = &block.threads[index * WARP_SIZE], .existing = ALL_LANES >> (WARP_SIZE - lanes)};
        }
    }
    run_kernel = kernel;
}

void forget_thread_clocks(void) {
    memset(lane_clocks, 0, sizeof lane_clocks);
    for (Thread *thread = block.threads; thread < block.threads + MAX_THREADS; thread++)
        thread->partly_synced = thread->last_fence = 0;
    block.live = 1; /* So that the warps are laid out afresh. */
}

INLINE void make_running(Thread *thread) {
    ptx_thread = &thread->registers;
    ptx_times.present = stamp_at(now, thread->index);
}

/* Makes every thread ready but the first, which becomes the running one. */
void wake_block(void) {
    for (Warp *warp = block.warps; warp < block.warps + block.warp_count; warp++)
        warp->live = warp->ready = warp->existing;
    block.live = block.thread_count;
    block.warps[0].ready &= ~1u;
    make_running(&block.threads[0]);
    last_refuelled = NULL;
    fruitless_rounds = 0;
    reset_barriers();
}

INLINE Thread *take_ready(Warp *warp) {
    Thread *thread = &warp->lanes[__builtin_ctz(warp->ready)];
    warp->ready &= warp->ready - 1;
    return thread;
}

static Thread *find_ready(void) {
    Warp *warp = self->warp;
    for (u32 left = block.warp_count; left; left--) {
        if (!warp->ready && warp->converging && !warp->paused) release_converged(warp);
        if (warp->ready) return take_ready(warp);
        if (++warp == block.warps + block.warp_count) warp = block.warps;
    }
    return NULL;
}

static void resume_yielded(void) {
    for (Warp *warp = block.warps; warp < block.warps + block.warp_count; warp++) {
        warp->ready = warp->polling | warp->paused;
        warp->polling = warp->paused = 0;
    }
    fruitless_rounds++;
}

static Thread *search_block(void) {
    Thread *thread = find_ready();
    if (thread) return thread;
    resume_yielded();
    while (!(thread = find_ready())) break_deadlock();
    return thread;
}

INLINE Thread *next_thread(void) { return self->warp->ready ? take_ready(self->warp) : search_block(); }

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

/* Ends the running thread and makes another the running one. Returns the fiber that it leaves vacant. */
INLINE Fiber *retire(void) {
    Thread *thread = self;
    Fiber *fiber = thread->fiber;
    if (UNLIKELY(thread->copies)) {
        ptx_land_copies();
        drop_copies(thread);
    }
    thread->warp->live &= ~thread->lane_bit;
    if (--block.live) {
        if (thread->warp->gathering) excuse_from_gathers(thread->warp);
        excuse_from_barriers();
        make_running(next_thread());
        thread->fiber = NULL;
    } else if (start_next_block()) {
        thread->fiber = NULL;
        wake_block();
    } else {
        stop(FINISHED);
    }
    return fiber;
}

static NORETURN void abandon(Fiber *fiber) {
    Fiber *next = running_fiber(fiber);
    release_fiber(fiber);
    switch_fiber(fiber, next);
    __builtin_unreachable();
}

/* A fiber's body. Threads that never wait all run on the same one, as a plain loop. */
void run_threads(void) {
    for (;;) {
        ptx_thread->frame_count = self->polls = self->acquired = 0;
        run_kernel();
        Fiber *vacant = retire();
        if (self->fiber) abandon(vacant);
        self->fiber = vacant;
    }
}

void ptx_exit(void) { abandon(retire()); }

/* Called between slices of fuel. A warp that had a whole slice to itself may be waiting for another. */
void pause_if_hogging(void) {
    bool is_hogging = self->warp == last_refuelled;
    last_refuelled = is_hogging ? NULL : self->warp;
    if (!is_hogging) return;
    if (!self->polls) fruitless_rounds = 0;
    self->warp->paused |= self->lane_bit;
    suspend();
}

/* Called before a read that may be part of a spin loop. Blocks run one after another, so a block
 * that waits for a later one would look like an endless loop. */
void count_poll(u64 address, u64 value, Site site) {
    if (++self->polls <= POLLS_PER_TURN) return;
    self->polls = 1;
    u64 sighting = address * 0x9e3779b97f4a7c15 + value;
    if (sighting != self->last_poll) fruitless_rounds = 0;
    self->last_poll = sighting;
    if (fruitless_rounds > FRUITLESS_ROUNDS && ptx_space_of(address) == GLOBAL && !is_last_block())
        ptx_refuse("a wait for a later block (grid-wide synchronisation)", site);
    self->warp->polling |= self->lane_bit;
    suspend();
}
