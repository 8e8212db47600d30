/* A tiled kernel spends its time reading shared memory that was written before the last barrier. This is
 * what shortcuts.h does for such a read, made small enough to go inline in translated code. */
#pragma once

#include "stamps.h"

/* A shared array and its shadow. */
typedef struct {
    u64 cell_count[5]; /* By the logarithm of a read's width; 0 unless the shadow is simple at that width. */
    const u8 *data;
    const Stamp *writes;
    Pair *reads;
} Tile;

EXPORT extern Tile ptx_tiles[SHARED_REGIONS];

/* Keeps a global's address in a register. At -O1 it would be fetched anew for each field. */
#define HELD(address) ({ __auto_type held = (address); __asm__("" : "+r"(held)); held; })

/* Changes nothing and returns false for any other read. */
INLINE pred note_tile_read(const Tile *tile, u64 offset, u32 width, Site site) {
    const Times *times = HELD(&ptx_times);
    u32 shift = __builtin_ctz(width);
    u64 cell = offset >> shift | offset << (-shift & 63); /* Rotated, so a misaligned one is past the end. */
    if (UNLIKELY(cell >= tile->cell_count[shift])) return 0;
    Stamp write = tile->writes[cell];
    return LIKELY(write >= times->block_start) && note_plain_read(times, write, &tile->reads[cell], 1, site);
}

/* `region` is a guess. An address in any other is out of its bounds, so a wrong guess costs only time. */
#define DEFINE_TILE_LOAD(bits)                                                                               \
    INLINE u##bits load_tile_u##bits(u32 region, u64 address, Site site) {                                   \
        const Tile *tile = HELD(&ptx_tiles[region]);                                                         \
        u64 offset = address - ADDRESS(region);                                                              \
        if (UNLIKELY(!note_tile_read(tile, offset, bits / 8, site))) return ptx_load_u##bits(address, site); \
        return *(any_u##bits *)(tile->data + offset);                                                        \
    }
DEFINE_TILE_LOAD(8) DEFINE_TILE_LOAD(16) DEFINE_TILE_LOAD(32) DEFINE_TILE_LOAD(64) DEFINE_TILE_LOAD(128)
