/* How one schedule differs from another. Each is a function of its seed, so a failure replays exactly. */
#include "ordering.h"

bool checks_races;
EXPORT u32 harness_sensitivity; /* Since the execution began. */

static Schedule schedule;
static u64 random_state;
static u32 accesses_per_turn; /* When shuffled, on average. */
static bool is_backward;

static u32 next_random(void) { return mixed(random_state++); }

/* A stamp does not name its block, so races are only checked where blocks run one after another. */
void set_schedule(Schedule next_schedule, u32 seed) {
    schedule = next_schedule;
    random_state = (u64)seed << 32;
    accesses_per_turn = 2 << seed % 3;
    checks_races = schedule == ASCENDING || schedule == LATE_STORES;
    harness_sensitivity = 0;
}

void start_first_round(void) { is_backward = schedule == REVERSED || schedule == TURNS_FROM_LAST; }

void start_round(void) { is_backward ^= schedule == TURNS_FROM_FIRST || schedule == TURNS_FROM_LAST; }

/* One of a set of lanes, warps or resident blocks. */
u32 choose(u32 set) {
    if (schedule == SHUFFLED)
        for (u32 skipped = next_random() % __builtin_popcount(set); skipped; skipped--) set &= set - 1;
    return is_backward ? 31 - __builtin_clz(set) : __builtin_ctz(set);
}

/* Called before each atomic or volatile access. */
bool ends_turn(void) {
    bool is_first = !self->strong_accesses++;
    if (!is_first) harness_sensitivity |= TO_TURNS;
    if (schedule == SHUFFLED) return next_random() % accesses_per_turn == 0;
    return !is_first && (schedule == TURNS_FROM_FIRST || schedule == TURNS_FROM_LAST);
}

/* ---- Late stores ----
 * Until a fence follows it, a store may be on its way while later ones have arrived. So the first look from
 * another block gets what was there before. A wait for a flag looks again, and a payload is read once. */

typedef struct {
    u128 before;
    u64 address;
    u32 width;
    Stamp stamp;
} LateStore;

static LateStore late_stores[1021]; /* One that is displaced has arrived. */

static LateStore *late_store_at(const Region *region, u64 offset, u64 *address) {
    *address = ADDRESS(region - regions) + offset;
    return &late_stores[*address % (sizeof late_stores / sizeof *late_stores)];
}

/* Called before a store, or an atomic whose result nobody waits for. */
void delay_store(const Region *region, u64 offset, u32 width, Stamp stamp) {
    u64 address;
    LateStore *store = late_store_at(region, offset, &address);
    *store = (LateStore){bytes_at(region, offset, width), address, width, stamp};
}

/* What an atomic or volatile load gives. */
u128 value_in_sight(const Region *region, u64 offset, u32 width, Site site) {
    u64 address, cell = offset >> region->shadow.shift;
    LateStore *store = late_store_at(region, offset, &address);
    Stamp stamp = store->stamp;
    const Shadow *shadow = &region->shadow;
    bool is_on_its_way = store->address == address && store->width == width && shadow->atomic_writes &&
                         stamp == shadow->atomic_writes[cell].latest && stamp < ptx_times.block_start &&
                         !(shadow->writes && shadow->writes[cell] >= time_of(stamp)) &&
                         !(shadow->flags && shadow->flags[cell].last_read >= time_of(stamp)) &&
                         order_of(region, stamp) == UNORDERED;
    if (is_on_its_way) harness_sensitivity |= TO_LATE_STORES;
    if (!is_on_its_way || schedule != LATE_STORES) return bytes_at(region, offset, width);
    report_conflict(LATE_STORE, (Access){(Region *)region, offset, width, READ, .stamp = site}, stamp, WRITE);
    return store->before;
}
