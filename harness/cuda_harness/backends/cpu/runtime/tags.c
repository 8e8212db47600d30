/* The tags of memory, a word at a time. Most are 0, so a hash table holds the others, for one block. */
#include "runtime.h"
#include "tracing.h"

enum { CELLS = 1 << 18 };

typedef struct {
    u64 word;
    u32 generation;
    Tag tag;
} Cell;

Tag ptx_passed_tags[MOST_ARGUMENTS];

static Cell cells[CELLS];
static u32 generation, used;

void forget_tags(void) { generation++, used = 0; }

INLINE bool is_full(void) { return used > CELLS / 2; }

INLINE Cell *cell_of(u64 word) {
    u64 slot = word * 0x9e3779b97f4a7c15 >> 32;
    while (cells[slot %= CELLS].generation == generation && cells[slot].word != word) slot++;
    return &cells[slot];
}

INLINE Tag tag_of_word(u64 word) {
    const Cell *cell = cell_of(word);
    return cell->generation == generation ? cell->tag : is_full();
}

INLINE void set_word(u64 word, Tag tag) {
    Cell *cell = cell_of(word);
    bool is_new = cell->generation != generation;
    if (is_new && (!tag || is_full())) return;
    used += is_new;
    *cell = (Cell){word, generation, tag};
}

Tag ptx_tag_at(const void *place, u32 width) {
    Tag tag = tag_of_word((u64)place / 4);
    for (u32 word = 1; word < width / 4; word++) tag |= tag_of_word((u64)place / 4 + word) & ABSENT;
    return width < 4 ? tag & ABSENT : tag;
}

void ptx_set_tag_at(const void *place, u32 width, Tag tag) {
    set_word((u64)place / 4, width < 4 ? (tag | tag_of_word((u64)place / 4)) & ABSENT : tag);
    for (u32 word = 1; word < width / 4; word++) set_word((u64)place / 4 + word, tag & ABSENT);
}

void ptx_copy_tags(const void *to, const void *from, u32 size) {
    for (u32 at = 0; at < size; at += 4) set_word(((u64)to + at) / 4, tag_of_word(((u64)from + at) / 4));
}

Tag ptx_load_tag(u64 address, u32 width) {
    const Region *region = region_at(address);
    u64 offset = offset_of(address);
    if (!is_inside(region, offset, width) || !is_written(region, offset, width)) return ABSENT;
    if (region->space == LOCAL) return ptx_tag_at(region->data + offset, width);
    if (region->space == SHARED) return ptx_tag_at(region->data + offset, width) | ptx_shared_tag;
    return region->space == GLOBAL && !region->is_input;
}

void ptx_store_tag(u64 address, Tag address_tag, u32 width, Tag tag) {
    const Region *region = region_at(address);
    if (region->space != LOCAL && region->space != SHARED) return;
    if (address_tag & ABSENT) ptx_guess();
    if (is_inside(region, offset_of(address), width)) ptx_set_tag_at(region->data + offset_of(address), width, tag);
}
