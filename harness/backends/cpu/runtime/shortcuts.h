/* Nearly every access is in bounds, as wide as a cell, and plainly free of races. These do the books for
 * such a one without a call, so without a stack frame. Otherwise they change nothing and return false,
 * and the full checks decide. */
#pragma once

#include "ordering.h"

/* Before the start of a region this gives an offset past the end of any. */
INLINE u64 unsigned_offset_of(u64 address) { return (address ^ 1ull << 39) << 24 >> 24; }

INLINE bool is_aligned_inside(const Region *region, u64 offset, u32 width) {
    return LIKELY(offset % width == 0) && LIKELY(offset + width <= region->size);
}

/* Call it after the full checks, which alone change a shadow's shape. */
INLINE void renew_shortcuts(Shadow *shadow) {
    bool is_simple = !shadow->atomic_writes && !shadow->atomic_reads && !shadow->has_copies;
    shadow->simple_width = is_simple << shadow->shift;
}

INLINE bool note_simple_read(const Region *region, u64 offset, u32 width, Site site) {
    if (!is_aligned_inside(region, offset, width)) return false;
    if (!region->watched) return is_written(region, offset, width);
    const Shadow *shadow = &region->shadow;
    if (UNLIKELY(shadow->simple_width != width || !shadow->reads)) return false;
    Stamp write = LIKELY(shadow->writes) ? shadow->writes[offset / width] : 0;
    if (UNLIKELY(!is_plainly_ordered(region, write))) return false;
    if (UNLIKELY(write < block.start) && !is_written(region, offset, width)) return false;
    Pair *reads = &shadow->reads[offset / width];
    if (is_plainly_ordered(region, reads->earlier)) {
        if (!is_own(reads->latest)) reads->earlier = reads->latest;
    } else if (UNLIKELY(may_be_subtly_ordered(reads->earlier))) {
        return false;
    }
    reads->latest = present | site;
    return true;
}

INLINE bool note_simple_write(Region *region, u64 offset, u32 width, Site site) {
    if (!is_aligned_inside(region, offset, width)) return false;
    if (region->watched) {
        const Shadow *shadow = &region->shadow;
        u64 cell = offset / width;
        if (UNLIKELY(shadow->simple_width != width || !shadow->writes)) return false;
        if (UNLIKELY(!is_plainly_ordered(region, shadow->writes[cell]))) return false;
        if (shadow->reads && UNLIKELY(!is_plainly_ordered(region, shadow->reads[cell].latest) ||
                                      !is_plainly_ordered(region, shadow->reads[cell].earlier)))
            return false;
        shadow->writes[cell] = present | site;
    } else if (UNLIKELY(region->space != LOCAL)) {
        return false;
    }
    mark_written(region, offset, width);
    return true;
}
