/* The calls that machine.py makes, the walk over a grid's blocks, and the step budget. */
#include "runtime.h"

enum { FUEL_SLICE = 1 << 16, MAX_DYNAMIC_SHARED = 256 << 10, RESERVED_SHARED_SIZE = 1024 };

typedef struct { u8 *data; u64 size; u16 *written; u64 is_input; } HostBuffer;

typedef struct {
    u64 steps_allowed, steps_per_block;
    u32 kernel, grid[3], block[3], shared, keeps_accesses, parameter_size;
    u8 parameters[];
} LaunchRequest;

Region regions[FIRST_FRAME];
u32 region_count, mapped_regions[HOST_SLOTS];
int stray_byte;
LaunchRegisters ptx_launch;
s64 ptx_fuel;
EXPORT u64 harness_steps; /* Of the last launch. */

static const Program *program;
static const LaunchRequest *request;
static Status launch_status;
static u64 block_count, block_fuel; /* The second is all that the block has been given so far. */
static Time *block_starts;
static u64 block_capacity;

void stop(Status status) {
    launch_status = status;
    Fiber *fiber = self->fiber;
    self->fiber = NULL;
    switch_fiber(fiber, &host_fiber);
    __builtin_unreachable();
}

void *resized(void *memory, u64 size) {
    void *moved = realloc(memory, size);
    if (!moved) stop(OUT_OF_MEMORY);
    return moved;
}

/* ---- Steps ---- */

static u64 block_steps(void) { return block_fuel - ptx_fuel; }

u64 ptx_clock(void) { return harness_steps + block_steps(); }

void ptx_refuel(Site site) {
    if (block_steps() > request->steps_per_block) report_and_stop(ENDLESS, NULL, site);
    if (ptx_clock() > request->steps_allowed) stop(OVER_BUDGET);
    block_fuel = block_steps() + FUEL_SLICE;
    ptx_fuel = FUEL_SLICE;
    pause_if_hogging();
}

/* The first blocks are often the busiest, so spend a little of the budget before projecting from them. */
static bool will_pass_budget(u64 last_block_steps) {
    u64 done = block.index + 1;
    if (harness_steps < request->steps_allowed / 32) return false;
    u64 typical = done < 2 ? 0 : MIN(last_block_steps, harness_steps / done);
    return harness_steps + (u128)typical * (block_count - done) > request->steps_allowed;
}

/* ---- Blocks ---- */

bool is_last_block(void) { return block.index + 1 == block_count; }

Time block_start(u64 index) { return block_starts[index]; }

u64 block_at(Time time) {
    u64 low = 0, high = block.index;
    while (low < high) {
        u64 middle = (low + high + 1) / 2;
        if (block_starts[middle] <= time) low = middle;
        else high = middle - 1;
    }
    return low;
}

static void poison_shared(Region *region) {
    memset(region->data, ptx_launch.poison, region->size);
    memset(region->written, 0, bitmap_bytes(region->size));
}

static void start_block(u64 index) {
    if (index == block_capacity) {
        block_starts = resized(block_starts, (2 * index + 64) * sizeof(Time));
        block_capacity = 2 * index + 64;
    }
    block.index = index;
    ptx_times.block_start = ptx_times.barrier = block_starts[index] = tick();
    block.acquired_by_any = block.acquired_by_all = ptx_times.last_subtle_order = 0;
    block_fuel = ptx_fuel = MIN(FUEL_SLICE, request->steps_per_block);
    if (request->shared) poison_shared(&regions[DYNAMIC_SHARED]);
    for (const u8 *id = program->kernels[request->kernel].shared; *id; id++) poison_shared(&regions[*id]);
}

bool start_next_block(void) {
    u64 steps = block_steps();
    harness_steps += steps;
    block_fuel = ptx_fuel = 0;
    if (will_pass_budget(steps)) stop(OVER_BUDGET);
    if (is_last_block()) return false;
    for (u32 axis = 0; ++ptx_launch.ctaid[axis] == request->grid[axis]; axis++) ptx_launch.ctaid[axis] = 0;
    retire_block_fences();
    start_block(block.index + 1);
    return true;
}

static NORETURN void run_grid(void) {
    start_block(0);
    run_threads();
}

/* ---- The host's calls ---- */

/* Returns false if there is no memory for its bitmap. */
static bool add_region(u8 *data, u64 size, Space space, bool watched, bool unwritten) {
    u16 *written = unwritten ? calloc(bitmap_bytes(size) + 1, 1) : NULL;
    regions[region_count++] = (Region){data, size, written, space, watched, {0}};
    return written || !unwritten;
}

static bool add_variable(const Variable *variable) {
    if (variable->space != SHARED) {
        memcpy(variable->data, variable->initial, variable->initial_size);
        memset(variable->data + variable->initial_size, 0, variable->size - variable->initial_size);
    }
    Space space = variable->space;
    return add_region(variable->data, variable->size, space, space != CONSTANT, space == SHARED);
}

/* As a new region, or in place of a freed one. With a slot, the host's addresses in that reach it too. */
EXPORT void harness_set_buffer(u32 id, const HostBuffer *buffer, u32 slot) {
    regions[id] = (Region){buffer->data, buffer->size, buffer->written, GLOBAL, !buffer->is_input, EMPTY_SHADOW};
    region_count = MAX(region_count, id + 1);
    if (slot) mapped_regions[slot] = id;
}

EXPORT void harness_set_poison(u8 poison) { ptx_launch.poison = poison * 0x0101010101010101u; }

/* The host owns the bitmaps of global memory, and we own those of the shared regions, which come first. */
EXPORT Status harness_begin(const Program *next_program, const HostBuffer *buffers, u32 buffer_count, u8 poison,
                            int next_stray_byte) {
    stray_byte = next_stray_byte;
    static u128 dynamic_shared[MAX_DYNAMIC_SHARED / 16], reserved_shared[RESERVED_SHARED_SIZE / 16];
    for (u32 id = 0; id < region_count && regions[id].space != GLOBAL; id++) free(regions[id].written);
    region_count = 0;
    memset(mapped_regions, 0, sizeof mapped_regions);
    program = next_program;
    harness_set_poison(poison);

    bool fits = add_region(NULL, 0, NOWHERE, false, false);
    fits &= add_region((u8 *)dynamic_shared, sizeof dynamic_shared, SHARED, true, true);
    fits &= add_region((u8 *)reserved_shared, sizeof reserved_shared, SHARED, true, true);
    fits &= add_region(NULL, 0, PARAMETER, false, false);
    for (u32 i = 0; i < program->variable_count; i++) fits &= add_variable(&program->variables[i]);
    for (u32 i = 0; i < buffer_count; i++) harness_set_buffer(region_count, &buffers[i], 0);
    reset_shadows();
    return fits ? FINISHED : OUT_OF_MEMORY;
}

EXPORT u8 *harness_region_data(u32 id) { return regions[id].data; }

EXPORT Status harness_launch(const LaunchRequest *next_request) {
    request = next_request;
    memcpy(ptx_launch.nctaid, request->grid, sizeof request->grid);
    memcpy(ptx_launch.ntid, request->block, sizeof request->block);
    memset(ptx_launch.ctaid, 0, sizeof ptx_launch.ctaid);
    ptx_launch.parameters = regions[PARAMETERS].data = (u8 *)request->parameters;
    regions[PARAMETERS].size = request->parameter_size;
    ptx_launch.dynamic_smem_size = regions[DYNAMIC_SHARED].size = MIN(request->shared, MAX_DYNAMIC_SHARED);
    block_count = (u64)request->grid[0] * request->grid[1] * request->grid[2];
    harness_steps = block_fuel = ptx_fuel = 0;

    for (u32 id = 0; request->keeps_accesses && id < region_count; id++)
        regions[id].watched |= regions[id].space == GLOBAL || regions[id].space == CONSTANT;
    clear_records();
    reset_fences();
    restart_time_if_late();
    launch_start = tick();
    release_all_fibers();
    arrange_threads(program->kernels[request->kernel].run);
    wake_block();
    if (!(self->fiber = new_fiber(run_grid))) return OUT_OF_MEMORY;
    switch_fiber(&host_fiber, self->fiber);

    harness_steps += block_steps();
    if (!request->keeps_accesses) reset_shadows();
    return launch_status;
}
