/* What the runtime's files share. There is one launch at a time in a process, so its state is global. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "ptx.h"
#include "stamps.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define FOR_EACH_BIT(bit, mask) for (u32 rest_ = (mask), bit; rest_ && (bit = __builtin_ctz(rest_), 1); rest_ &= rest_ - 1)

enum { WARP_SIZE = 32, MAX_WARPS = 32, MAX_FRAMES = 250 };
#define ALL_LANES 0xffffffffu

/* ---- Regions ---- */

/* A cell for every `1 << shift` bytes. Each plane is made when its kind of access first occurs. */
typedef struct {
    u32 shift;
    u8 simple_read, simple_write; /* The width at which shortcuts.h may judge one, or 0. */
    bool has_copies; /* Asynchronous ones, whose targets are stamped before they are written. */
    Stamp *writes;
    Pair *reads, *atomic_writes, *atomic_reads;
} Shadow;

#define EMPTY_SHADOW ((Shadow){.shift = 4}) /* With the widest cells. */

typedef struct {
    u8 *data;
    u64 size;
    u16 *written; /* A bit for each byte; NULL if all are. */
    Space space;
    bool watched; /* For races. An input is not, until something writes it. */
    Shadow shadow;
} Region;

extern Region regions[FIRST_FRAME];
extern u32 region_count, mapped_regions[HOST_SLOTS];
extern int stray_byte; /* Negative where the values will not be judged after a read out of bounds. */

/* ---- Threads ---- */

typedef struct Warp Warp;
typedef struct Fiber Fiber;
typedef struct CopyQueue CopyQueue;
/* Carries out a warp operation once all of `lanes` have posted their operands. */
typedef void Resolver(Warp *warp, u32 lanes);

typedef struct {
    ThreadRegisters registers;
    u32 index, lane_bit, polls;
    Warp *warp;
    Fiber *fiber;
    Region **frames;
    CopyQueue *copies;
    /* Where and for what it waits. */
    Site site;
    Path path;
    u32 mask, order;
    Resolver *resolver;
    void *operands;
    u64 last_poll;
    /* Ordered before it: what atomics had published by `acquired`, and each lane's accesses before `seen`. */
    Time acquired, partly_synced;
    Time *seen;
    Stamp last_fence;
} Thread;

struct Warp {
    Thread *lanes;
    u32 existing, live;
    /* Each live lane but the running one is in one of these sets. */
    u32 ready, gathering, converging, parked, polling, paused;
    bool held; /* At a counted barrier. */
    u32 barrier_votes;
    Time seen[MAX_WARPS]; /* Each warp's accesses before this are ordered before this warp. */
    Time counted_barrier;
    Stamp first_fence;
};

typedef struct {
    u64 index;
    u32 thread_count, warp_count, live;
    Time acquired_by_any, acquired_by_all;
    Thread threads[MAX_THREADS];
    Warp warps[MAX_WARPS];
} Block;

extern Block block;
extern Time now, launch_start;
#define self ((Thread *)ptx_thread)

/* ---- Records: one for each kind, line and region. records.py mirrors these. ---- */

typedef enum {
    OUT_OF_BOUNDS, MISALIGNED, WILD_POINTER, READ_ONLY, RACE, UNWRITTEN_MEMORY, UNDEFINED_VARIABLE, ABSENT_LANE,
    DIFFERENT_BARRIERS, STUCK_AT_BARRIER, STUCK_IN_WARP, OUTSIDE_MASK, PARTIAL_WARP, ENDLESS, ASSERTION, TRAP,
    BAD_JUMP, STACK_OVERFLOW, REFUSED, SPLIT_WARP, WRONG_SPACE, BROKEN_RULE, KIND_COUNT
} Kind;

typedef enum { READ, WRITE, UPDATE } Action;

typedef struct { u64 block; u32 thread, site, action; } Party;

typedef struct {
    u32 kind, region, width;
    u32 detail; /* A lane mask, an alignment, a space, or the number in `text`. */
    u64 size, count;
    s64 offset, furthest;
    Party party, other;
    const char *text;
} Record;

typedef enum { FINISHED, OVER_BUDGET, OUT_OF_MEMORY } Status;

/* records.c */
void clear_records(void);
Party party_of(const Thread *thread, Site site, Action action);
void report(Record record);
void report_access(Kind kind, u64 address, u32 width, Action action, Site site);
void report_pair(Kind kind, const Thread *thread, const Thread *other);
NORETURN void report_and_stop(Kind kind, const char *text, Site site);

/* fibers.c */
void release_all_fibers(void);
Fiber *new_fiber(void (*entry)(void));
void release_fiber(Fiber *fiber);
void switch_fiber(Fiber *from, Fiber *to);
extern Fiber host_fiber;

/* launch.c */
NORETURN void stop(Status status);
bool start_next_block(void);
bool is_last_block(void);
u64 block_at(Time time);
Time block_start(u64 index);
void *resized(void *memory, u64 size);

/* scheduler.c */
void arrange_threads(void (*kernel)(void));
void forget_thread_clocks(void);
void wake_block(void);
NORETURN void run_threads(void);
void suspend(void);
void pause_if_hogging(void);
void count_poll(u64 address, u64 value, Site site);

/* barriers.c, warp.c */
void reset_barriers(void);
void excuse_from_barriers(void);
void break_deadlock(void);
void gather(u32 mask, Resolver *resolver, void *operands, Site site);
void resolve_gather(Warp *warp, const Thread *thread, u32 lanes);
void excuse_from_gathers(Warp *warp);
void release_converged(Warp *warp);

/* ordering.c */
void reset_fences(void);
void retire_block_fences(void);
bool follows_a_fence(void);
void publish_fences(void);
void acquire(Time time);
void share_acquired(Warp *warp, u32 lanes);
void order_lanes(Warp *warp, u32 mask);
void order_block(void);
bool is_released(Stamp stamp);
bool is_observed(Stamp atomic_write);

/* shadow.c */
void reset_shadows(void);
void restart_time_if_late(void);
void *new_plane(const Region *region, u64 cell_size);
void refine_shadow(Region *region, u32 width);

/* memory.c, async_copy.c */
Region *region_at(u64 address);
COLD u128 load_bytes(u64 address, u32 count, Site site);
bool claim_for_copy(u64 address, u128 value, u32 width, Site site);
void drop_copies(Thread *thread);

INLINE s64 offset_of(u64 address) { return (address & ((1ull << 40) - 1)) - (1ull << 39); }
INLINE u64 bitmap_bytes(u64 size) { return (size + 15) / 16 * sizeof(u16); }
INLINE bool is_inside(const Region *region, u64 offset, u32 width) {
    return offset < region->size && offset + width <= region->size;
}

INLINE bool is_written(const Region *region, u64 offset, u32 width) {
    return !region->written || !(~region->written[offset / 16] & WRITTEN_BITS(offset, width));
}
INLINE void mark_written(Region *region, u64 offset, u32 width) {
    if (region->written) region->written[offset / 16] |= WRITTEN_BITS(offset, width);
}
INLINE Time tick(void) {
    ptx_times.present += TICK;
    return now += TICK;
}
