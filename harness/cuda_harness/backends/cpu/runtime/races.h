/* The race check. For each cell it keeps the last plain write and two accesses of each other kind,
 * and asks of every new access whether those that conflict with it are ordered before it.
 * It is a header so that memory.c gets a copy for each width. */
#pragma once

#include "ordering.h"

typedef struct {
    Region *region;
    u64 offset;
    u32 width;
    Action action;
    Strength strength;
    Stamp stamp;
} Access;

static COLD void report_race(Access access, Stamp other, Action other_action) {
    report((Record){
        RACE,
        .region = access.region - regions,
        .width = access.width,
        .size = access.region->size,
        .offset = access.offset,
        .party = party_of(self, (Site)access.stamp, access.action),
        .other = {block_at(other), thread_of(other), (Site)other, other_action},
    });
}

/* Whether the two are atomic with respect to each other. */
INLINE bool are_atomic(Access access, Stamp other) {
    Strength a = access.strength, b = strength_of(other);
    if (a == PLAIN || b == PLAIN) return false;
    if (other < ptx_times.block_start) return a != BLOCK_ATOMIC && b != BLOCK_ATOMIC;
    /* Volatile between the lanes of a warp is code that counts on lock-step, which ended with Volta. */
    return a != VOLATILE || b != VOLATILE || self->registers.warpid != thread_of(other) / WARP_SIZE;
}

INLINE void check_against(Access access, Stamp other, Action other_action) {
    if (UNLIKELY(!are_atomic(access, other) && !is_ordered(access.region, other)))
        report_race(access, other, other_action);
}

INLINE void check_against_reads(Access access, const Pair *reads) {
    check_against(access, reads->latest, READ);
    check_against(access, reads->earlier, READ);
}

static void check_against_atomic_writes(Access access, const Pair *writes) {
    if (!is_observed(writes->latest)) check_against(access, writes->latest, UPDATE);
    if (!is_observed(writes->earlier)) check_against(access, writes->earlier, UPDATE);
}

/* Whatever is ordered after this access is ordered after those before it, so those are the ones to drop. */
INLINE void remember(Pair *pair, Access access) {
    if (is_ordered(access.region, pair->earlier) && !is_own(pair->latest)) pair->earlier = pair->latest;
    pair->latest = access.stamp;
}

#define PLANE(region, name)                                                                 \
    (UNLIKELY(!(region)->shadow.name)                                                       \
         ? (region)->shadow.name = new_plane(region, sizeof *(region)->shadow.name) \
         : (region)->shadow.name)

INLINE void check_read_of_cell(Access access, u64 cell) {
    Region *region = access.region;
    const Shadow *shadow = &region->shadow;
    if (shadow->writes) check_against(access, shadow->writes[cell], WRITE);
    if (UNLIKELY(shadow->atomic_writes)) check_against_atomic_writes(access, &shadow->atomic_writes[cell]);
    remember(access.strength == PLAIN ? &PLANE(region, reads)[cell] : &PLANE(region, atomic_reads)[cell], access);
}

INLINE void check_against_all_but_writes(Access access, u64 cell) {
    const Shadow *shadow = &access.region->shadow;
    if (shadow->reads) check_against_reads(access, &shadow->reads[cell]);
    if (UNLIKELY(shadow->atomic_reads)) check_against_reads(access, &shadow->atomic_reads[cell]);
    if (UNLIKELY(shadow->atomic_writes)) check_against_atomic_writes(access, &shadow->atomic_writes[cell]);
}

/* Two writes of one value are no race. The first stays on record, as the less likely to be ordered. */
INLINE void check_write_of_cell(Access access, u64 cell, u128 value) {
    Region *region = access.region;
    check_against_all_but_writes(access, cell);
    Stamp *last = &PLANE(region, writes)[cell];
    if (UNLIKELY(!is_ordered(region, *last))) {
        u32 shift = region->shadow.shift;
        u128 part = value >> 8 * ((cell << shift) - access.offset);
        if (!memcmp(region->data + (cell << shift), &part, 1u << shift)) return;
        report_race(access, *last, WRITE);
    }
    *last = access.stamp;
}

INLINE void check_atomic_write_of_cell(Access access, u64 cell) {
    Region *region = access.region;
    check_against_all_but_writes(access, cell);
    if (region->shadow.writes) check_against(access, region->shadow.writes[cell], WRITE);
    remember(&PLANE(region, atomic_writes)[cell], access);
}

/* `value` is what a plain write is about to store. */
INLINE void check_for_races(Access access, u128 value) {
    const Shadow *shadow = &access.region->shadow;
    if (UNLIKELY(access.width < 1u << shadow->shift)) refine_shadow(access.region, access.width);
    u64 cell = access.offset >> shadow->shift, last = (access.offset + access.width - 1) >> shadow->shift;
    do {
        if (access.action == READ) check_read_of_cell(access, cell);
        else if (access.strength == PLAIN) check_write_of_cell(access, cell, value);
        else check_atomic_write_of_cell(access, cell);
    } while (access.width > 1 && cell++ < last);
}

/* When an atomic last wrote here, or 0. */
INLINE Time last_atomic_write(const Region *region, u64 offset) {
    const Shadow *shadow = &region->shadow;
    if (!shadow->atomic_writes) return 0;
    Stamp stamp = shadow->atomic_writes[offset >> shadow->shift].latest;
    return region->space == SHARED && stamp < ptx_times.block_start ? 0 : time_of(stamp);
}
