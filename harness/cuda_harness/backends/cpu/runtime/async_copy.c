/* cp.async and mbarrier. A copy lands as late as it may, and its target holds the poison until then,
 * so that a missing wait shows. */
#include "runtime.h"

typedef struct {
    u128 value;
    u64 to;
    u32 width, group;
    Site site;
} Copy;

struct CopyQueue {
    u32 count, capacity, open_group;
    Copy copies[];
};

void drop_copies(Thread *thread) {
    free(thread->copies);
    thread->copies = NULL;
}

static Copy *new_copy(void) {
    CopyQueue *queue = self->copies;
    if (!queue || queue->count == queue->capacity) {
        CopyQueue header = queue ? *queue : (CopyQueue){0};
        header.capacity = 2 * header.capacity + 8;
        queue = self->copies = resized(queue, sizeof header + header.capacity * sizeof(Copy));
        *queue = header;
    }
    return &queue->copies[queue->count++];
}

static u128 load_source(u64 from, u32 width, u32 source_width, Site site) {
    if (source_width >= width) return ptx_load_strong(from, width, PLAIN, site);
    if (source_width && from % width) report_access(MISALIGNED, from, width, READ, site);
    return load_bytes(from, source_width, site);
}

void ptx_copy_async(u64 to, u64 from, u32 width, u32 source_width, Site site) {
    u128 value = load_source(from, width, source_width, site);
    if (!claim_for_copy(to, value, width, site)) return;
    Copy *copy = new_copy();
    *copy = (Copy){value, to, width, self->copies->open_group, site};
}

void ptx_commit_copies(void) {
    if (self->copies) self->copies->open_group++;
}

static bool overlaps_any(const Copy *copy, const Copy *others, u32 count) {
    for (const Copy *other = others; other < others + count; other++)
        if (copy->to < other->to + other->width && other->to < copy->to + copy->width) return true;
    return false;
}

static void land_groups_before(s64 group) {
    CopyQueue *queue = self->copies;
    u32 landed = 0;
    for (; landed < queue->count && queue->copies[landed].group < group; landed++) {
        const Copy *copy = &queue->copies[landed];
        ptx_store_strong(copy->to, copy->value, copy->width, PLAIN, copy->site);
    }
    /* A later copy to the same place may already have landed on top, so nothing can count on it yet. */
    for (const Copy *later = queue->copies + landed; later < queue->copies + queue->count; later++)
        if (overlaps_any(later, queue->copies, landed)) claim_for_copy(later->to, later->value, later->width, later->site);
    queue->count -= landed;
    memmove(queue->copies, queue->copies + landed, queue->count * sizeof(Copy));
}

void ptx_wait_for_copies(u32 groups_left) {
    if (self->copies) land_groups_before((s64)self->copies->open_group - groups_left);
}

void ptx_land_copies(void) {
    if (self->copies) land_groups_before((s64)self->copies->open_group + 1);
}

/* ---- mbarrier: an arrival is a release, and a successful test an acquire ---- */

typedef union {
    u64 bits;
    struct { u64 expected : 21, pending : 21, : 21, phase : 1; };
} Mbarrier;

void ptx_mbarrier_init(u64 address, u32 count, Site site) {
    ptx_store_u64(address, (Mbarrier){.expected = count, .pending = count}.bits, site);
}

/* Returns its state before the arrival. */
u64 ptx_mbarrier_arrive(u64 address, u32 count, pred drop, Site site) {
    ptx_fence(BLOCK_SCOPE);
    Mbarrier *barrier = ptx_atomic(address, sizeof *barrier, ATOMIC, site | RESULT_UNUSED);
    Mbarrier before = *barrier;
    if (drop) barrier->expected -= count;
    barrier->pending -= count;
    if (count && !barrier->pending) {
        barrier->pending = barrier->expected;
        barrier->phase ^= 1;
    }
    return before.bits;
}

pred ptx_mbarrier_test(u64 address, pred parity, Site site) {
    return (Mbarrier){.bits = ptx_load_strong(address, sizeof(Mbarrier), ATOMIC, site)}.phase != parity;
}
