/* The blocks of a grid. They become resident in ascending order, as on hardware, so a block may wait for an
 * earlier one. The usual schedule has room for one at a time, and the others take turns among a few. */
#include "runtime.h"

static Block slots[MOST_RESIDENTS];
Block *block = slots;

static Block *residents[MOST_RESIDENTS]; /* In ascending order. */
static u32 resident_count;
static u64 block_count, admitted;
static u32 next_ctaid[3];
static const Kernel *kernel;

static Time *block_starts;
static u64 block_capacity;

/* ---- Shared memory ---- */

/* Each slot has all the shared regions, every one followed by its bitmap. */
static u8 *shared_memory;
static u64 shared_stride, shared_capacity;

#define FOR_EACH_SHARED(region) \
    for (Region *region = regions; region < regions + MIN(region_count, SHARED_REGIONS); region++) \
        if (region->space == SHARED)

static u64 padded(u64 size) { return (size + 63) & -64; }

bool lay_out_shared_memory(void) {
    shared_stride = 0;
    FOR_EACH_SHARED(region) shared_stride += padded(region->size) + padded(bitmap_bytes(region->size));
    if (shared_stride > shared_capacity) {
        free(shared_memory);
        shared_memory = calloc(MOST_RESIDENTS, shared_stride);
        shared_capacity = shared_memory ? shared_stride : 0;
        if (!shared_memory) return false;
    }
    u8 *next = shared_memory + (block - slots) * shared_stride;
    FOR_EACH_SHARED(region) {
        region->data = next;
        region->written = (u16 *)(next += padded(region->size));
        next += padded(bitmap_bytes(region->size));
    }
    return true;
}

static void poison_shared(Region *region) {
    memset(region->data, ptx_launch.poison, region->size);
    memset(region->written, 0, bitmap_bytes(region->size));
}

/* ---- Residents ---- */

static void enter(Block *next) {
    s64 distance = (next - block) * shared_stride;
    if (distance) FOR_EACH_SHARED(region) {
        region->data += distance;
        region->written += distance / (s64)sizeof(u16);
    }
    block = next;
    memcpy(ptx_launch.ctaid, block->ctaid, sizeof block->ctaid);
}

static void admit(Block *slot) {
    MAKE_ROOM(block_starts, admitted, block_capacity);
    block_starts[admitted] = start_ordering_block();
    slot->index = admitted++;
    slot->has_had_turn = false;
    memcpy(slot->ctaid, is_far() ? harness_far.blocks[slot->index] : next_ctaid, sizeof next_ctaid);
    if (is_far()) start_tracing_block();
    for (u32 axis = 0; axis < 3 && ++next_ctaid[axis] == ptx_launch.nctaid[axis]; axis++) next_ctaid[axis] = 0;
    enter(residents[resident_count++] = slot);
    poison_shared(&regions[DYNAMIC_SHARED]);
    poison_shared(&regions[RESERVED_SHARED]);
    for (const u8 *id = kernel->shared; *id; id++) poison_shared(&regions[*id]);
    wake_block();
}

void prepare_grid(const Kernel *next_kernel) {
    kernel = next_kernel;
    block_count = is_far() ? harness_far.block_count : (u64)ptx_launch.nctaid[0] * ptx_launch.nctaid[1] * ptx_launch.nctaid[2];
    admitted = resident_count = 0;
    memset(next_ctaid, 0, sizeof next_ctaid);
    for (u32 slot = 0; slot < (interleaves ? MIN(MOST_RESIDENTS, block_count) : 1); slot++)
        arrange_threads(&slots[slot], kernel->run);
    enter(slots);
}

void admit_first_blocks(void) {
    while (resident_count < (interleaves ? MOST_RESIDENTS : 1) && !is_all_admitted()) admit(&slots[resident_count]);
}

/* The running block has ended. Returns false if it was the last. */
bool replace_block(void) {
    count_block_steps(admitted - resident_count + 1, block_count);
    u32 kept = 0;
    for (u32 at = 0; at < resident_count; at++)
        if (residents[at] != block) residents[kept++] = residents[at];
    resident_count = kept;
    if (!is_all_admitted()) admit(block);
    return resident_count;
}

/* Each resident has one turn in a round. */
void enter_next_block(void) {
    u32 waiting = 0;
    for (u32 at = 0; at < resident_count; at++) waiting |= !residents[at]->has_had_turn << at;
    if (!waiting) {
        for (u32 at = 0; at < resident_count; at++) residents[at]->has_had_turn = false;
        waiting = (1u << resident_count) - 1;
        start_round();
    }
    enter(residents[choose(waiting)]);
    block->has_had_turn = true;
}

bool is_all_admitted(void) { return admitted == block_count; }

void forget_clocks(void) {
    for (Block *slot = slots; slot < slots + MOST_RESIDENTS; slot++) slot->live = 1; /* So it is laid out afresh. */
}

/* ---- Whose stamp? Only where blocks run one after another. ---- */

u64 block_at(Time time) {
    u64 low = 0, high = block->index;
    while (low < high) {
        u64 middle = (low + high + 1) / 2;
        if (block_starts[middle] <= time) low = middle;
        else high = middle - 1;
    }
    return low;
}

Time block_end(u64 index) { return index == block->index ? now : block_starts[index + 1]; }
