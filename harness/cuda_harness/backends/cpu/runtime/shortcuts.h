/* Nearly every access is in bounds, as wide as a cell, and plainly free of races. These do the books for
 * such a one without a call, so without a stack frame. Otherwise they change nothing and return false,
 * and the full checks decide. */
#pragma once

#include "ordering.h"
#include "tiles.h"

/* Before the start of a region this gives an offset past the end of any. */
INLINE u64 unsigned_offset_of(u64 address) { return (address ^ 1ull << 39) << 24 >> 24; }

INLINE bool is_aligned_inside(const Region *region, u64 offset, u32 width) {
    return LIKELY(offset % width == 0) && LIKELY(offset + width <= region->size);
}

INLINE void renew_tile(const Region *region) {
    const Shadow *shadow = &region->shadow;
    Tile *tile = &ptx_tiles[region - regions];
    *tile = (Tile){.data = region->data, .writes = shadow->writes, .reads = shadow->reads};
    if (shadow->simple_read && shadow->writes) tile->cell_count[shadow->shift] = region->size >> shadow->shift;
}

/* Call it after the full checks, which alone change a shadow's shape. */
INLINE void renew_shortcuts(Region *region) {
    Shadow *shadow = &region->shadow;
    bool is_simple = !shadow->atomic_writes && !shadow->atomic_reads && !shadow->has_copies;
    shadow->simple_read = (is_simple && shadow->reads) << shadow->shift;
    shadow->simple_write = (is_simple && shadow->writes) << shadow->shift;
    if (region->space == SHARED) renew_tile(region);
}

INLINE bool is_safe_to_read(const Region *region, u64 offset, u32 width) {
    Stamp write = LIKELY(region->shadow.writes) ? region->shadow.writes[offset / width] : 0;
    if (UNLIKELY(write < ptx_times.block_start))
        return is_plainly_ordered(region, write) && is_written(region, offset, width);
    return LIKELY(write < ptx_times.barrier) || is_same_thread(write, ptx_times.present);
}

INLINE bool note_simple_read(const Region *region, u64 offset, u32 width, Site site) {
    if (!is_aligned_inside(region, offset, width)) return false;
    if (!region->watched) return is_written(region, offset, width);
    if (UNLIKELY(region->shadow.simple_read != width || !is_safe_to_read(region, offset, width))) return false;
    Pair *reads = &region->shadow.reads[offset / width];
    if (UNLIKELY(is_plainly_ordered(region, reads->earlier))) {
        if (!is_own(reads->latest)) reads->earlier = reads->latest;
    } else if (UNLIKELY(may_be_subtly_ordered(reads->earlier))) {
        return false;
    }
    reads->latest = ptx_times.present | site;
    return true;
}

INLINE bool note_simple_write(Region *region, u64 offset, u32 width, Site site) {
    if (!is_aligned_inside(region, offset, width)) return false;
    if (region->watched) {
        const Shadow *shadow = &region->shadow;
        u64 cell = offset / width;
        if (UNLIKELY(shadow->simple_write != width)) return false;
        if (UNLIKELY(!is_plainly_ordered(region, shadow->writes[cell]))) return false;
        if (shadow->reads && UNLIKELY(!is_plainly_ordered(region, shadow->reads[cell].latest) ||
                                      !is_plainly_ordered(region, shadow->reads[cell].earlier)))
            return false;
        shadow->writes[cell] = ptx_times.present | site;
    } else if (UNLIKELY(region->space != LOCAL)) {
        return false;
    }
    mark_written(region, offset, width);
    return true;
}
