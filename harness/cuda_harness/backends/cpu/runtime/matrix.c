/* Products are summed in double precision and rounded once. Hardware keeps fewer bits, by unpublished rules. */
#include "matrix.h"

#include <math.h>

#include "arithmetic.h"
#include "runtime.h"

enum { MAX_SIDE = 32, TILE_SIDE = 8 };

static const u32 ELEMENT_BYTES[] = {
    [OF_F16] = 2, [OF_BF16] = 2, [OF_TF32] = 4, [OF_F32] = 4, [OF_F64] = 8, [OF_S8] = 1, [OF_U8] = 1, [OF_S32] = 4};

typedef struct { u32 outer, inner; } Position;
typedef double Matrix[MAX_SIDE][MAX_SIDE];

static u32 distinct_elements(const Fragment *fragment) { return fragment->outer * fragment->inner / WARP_SIZE; }

/* Of lane 0's element. */
static Position first_position(const Fragment *fragment, u32 element) {
    u32 tile = element / fragment->run, tiles_down = fragment->band / TILE_SIDE;
    u32 tiles_in_band = tiles_down * fragment->inner / (4 * fragment->run);
    return (Position){tile / tiles_in_band * fragment->band + tile % tiles_down * TILE_SIDE,
                      tile % tiles_in_band / tiles_down * 4 * fragment->run + element % fragment->run};
}

INLINE Position for_lane(const Fragment *fragment, Position first, u32 lane) {
    return (Position){first.outer + lane / 4, first.inner + lane % 4 * fragment->run};
}

/* Every matrix instruction needs all 32 lanes, at one place in the code. */
static bool is_whole_warp(Warp *warp, u32 lanes) {
    const Thread *first = &warp->lanes[__builtin_ctz(lanes)];
    if (lanes != ALL_LANES) {
        report((Record){PARTIAL_WARP, .detail = lanes, .party = party_of(first, first->site, READ)});
        return false;
    }
    for (const Thread *peer = first; peer < first + WARP_SIZE; peer++) {
        if (peer->path == first->path) continue;
        report_pair(SPLIT_WARP, first, peer);
        return false;
    }
    return true;
}

/* ---- wmma's loads and stores. They wait for the whole warp, so they also order its accesses. ---- */

typedef struct { u64 address; u32 stride; } Source;

static void resolve_transfer(Warp *warp, u32 lanes) {
    order_lanes(warp, ALL_LANES);
    if (!is_whole_warp(warp, lanes)) return;
    const Source *first = warp->lanes[0].operands;
    for (u32 lane = 1; lane < WARP_SIZE; lane++) {
        const Source *its = warp->lanes[lane].operands;
        if (its->address != first->address || its->stride != first->stride)
            return ptx_broken_rule("gave wmma another pointer or stride in lane {} than in lane 0", lane, warp->lanes[0].site);
    }
}

/* The pointer needs 32 bytes and the stride 16, or less where a line is shorter, as tiles then lie closer. */
static bool is_well_aligned(u64 address, u64 stride_bytes, u32 line_bytes, Action action, Site site) {
    u32 alignment = MIN(32, line_bytes);
    if (address % alignment == 0) {
        alignment = MIN(16, line_bytes);
        address += stride_bytes;
    }
    if (address % alignment) report_access(MISALIGNED, address, alignment, action, site);
    return address % alignment == 0;
}

static void transfer(const Fragment *fragment, u64 address, u32 stride, bool by_lines, Action action, Site site) {
    u32 width = ELEMENT_BYTES[fragment->element], count = distinct_elements(fragment);
    u32 together = by_lines ? fragment->run : 1, bytes = together * width;
    u32 line = by_lines ? fragment->inner : fragment->outer;
    gather(ALL_LANES, resolve_transfer, &(Source){address, stride}, site);
    /* Loading with a stride of 0 is the usual way to broadcast a bias, and every GPU does it right. */
    if (stride < line && (stride || action == WRITE))
        ptx_broken_rule("gave wmma a stride of {} elements, less than a line of the tile", stride, site);
    if (!is_well_aligned(address, (u64)stride * width, line * width, action, site)) count = 0;
    for (u32 element = 0; element < count; element += together) {
        Position at = for_lane(fragment, first_position(fragment, element), ptx_thread->laneid);
        u64 index = by_lines ? (u64)at.outer * stride + at.inner : (u64)at.inner * stride + at.outer;
        u8 *part = (u8 *)fragment->registers + element * width;
        u128 value = 0;
        if (action == READ) {
            value = ptx_load_strong(address + index * width, bytes, PLAIN, site);
            memcpy(part, &value, bytes);
        } else {
            memcpy(&value, part, bytes);
            ptx_store_strong(address + index * width, value, bytes, PLAIN, site);
        }
    }
    ptx_sync_warp(ALL_LANES, site);
}

void ptx_load_fragment(Fragment fragment, u64 address, u32 stride, pred by_lines, Site site, Path path) {
    self->path = path;
    transfer(&fragment, address, stride, by_lines, READ, site);
    u32 distinct = distinct_elements(&fragment) * ELEMENT_BYTES[fragment.element];
    for (u32 copy = distinct; copy < fragment.size; copy += distinct)
        memcpy((u8 *)fragment.registers + copy, fragment.registers, distinct);
}

void ptx_store_fragment(Fragment fragment, u64 address, u32 stride, pred by_lines, Site site, Path path) {
    self->path = path;
    transfer(&fragment, address, stride, by_lines, WRITE, site);
}

/* ---- d = a * b + c ---- */

typedef struct { const Fragment *fragments; bool saturates; } Product;
enum { RESULT, LEFT, RIGHT, ADDEND };

static double get_element(const Fragment *fragment, u32 element) {
    const void *registers = fragment->registers;
    switch (fragment->element) {
    case OF_F16: return from_f16(((u16 *)registers)[element]);
    case OF_BF16: return from_bf16(((u16 *)registers)[element]);
    case OF_TF32: return from_f32(((u32 *)registers)[element] >> 13 << 13);
    case OF_F32: return ((float *)registers)[element];
    case OF_F64: return ((double *)registers)[element];
    case OF_S8: return ((s8 *)registers)[element];
    case OF_U8: return ((u8 *)registers)[element];
    case OF_S32: return ((s32 *)registers)[element];
    }
    __builtin_unreachable();
}

static void set_element(const Fragment *fragment, u32 element, double value, bool saturates) {
    void *registers = fragment->registers;
    switch (fragment->element) {
    case OF_F16: ((u16 *)registers)[element] = narrow(value, FORMAT_F16, ROUND_RN, false); break;
    case OF_F64: ((double *)registers)[element] = value; break;
    case OF_S32: ((s32 *)registers)[element] = saturates ? saturate_s32(value) : (s64)value; break;
    default: ((u32 *)registers)[element] = to_f32(value);
    }
}

static const Product *product_of(const Warp *warp, u32 lane) { return warp->lanes[lane].operands; }

static void assemble(Matrix matrix, const Warp *warp, u32 which) {
    const Fragment *shape = &product_of(warp, 0)->fragments[which];
    for (u32 element = 0; element < distinct_elements(shape); element++) {
        Position first = first_position(shape, element);
        for (u32 lane = 0; lane < WARP_SIZE; lane++) {
            Position at = for_lane(shape, first, lane);
            matrix[at.outer][at.inner] = get_element(&product_of(warp, lane)->fragments[which], element);
        }
    }
}

static double dot(const double *a, const double *b, double sum, const Fragment *left) {
    if (left->element == OF_F64)
        for (u32 k = 0; k < left->inner; k++) sum = fma(a[k], b[k], sum);
    else
        for (u32 k = 0; k < left->inner; k++) sum += a[k] * b[k];
    return sum;
}

static void resolve_product(Warp *warp, u32 lanes) {
    static Matrix a, b, c;
    if (!is_whole_warp(warp, lanes)) return;
    assemble(a, warp, LEFT);
    assemble(b, warp, RIGHT);
    assemble(c, warp, ADDEND);
    const Fragment *shapes = product_of(warp, 0)->fragments;
    for (u32 element = 0; element < distinct_elements(&shapes[RESULT]); element++) {
        Position first = first_position(&shapes[RESULT], element);
        for (u32 lane = 0; lane < WARP_SIZE; lane++) {
            const Product *product = product_of(warp, lane);
            Position at = for_lane(&shapes[RESULT], first, lane);
            double value = dot(a[at.outer], b[at.inner], c[at.outer][at.inner], &shapes[LEFT]);
            set_element(&product->fragments[RESULT], element, value, product->saturates);
        }
    }
}

void ptx_multiply(const Fragment fragments[4], pred saturates, Site site, Path path) {
    self->path = path;
    gather(ALL_LANES, resolve_product, &(Product){fragments, saturates}, site);
}

/* ---- ldmatrix: each of the first lanes reads a row of eight halves, and the warp shares them out ---- */

typedef struct {
    union { u128 whole; u16 halves[TILE_SIDE]; } row;
    u32 *registers, count;
    bool transposed;
} TileLoad;

static u32 tile_element(const Warp *warp, u32 tile, u32 row, u32 column, bool transposed) {
    const TileLoad *source = warp->lanes[tile * TILE_SIDE + (transposed ? column : row)].operands;
    return source->row.halves[transposed ? row : column];
}

static void resolve_tiles(Warp *warp, u32 lanes) {
    order_lanes(warp, ALL_LANES);
    if (!is_whole_warp(warp, lanes)) return;
    for (u32 lane = 0; lane < WARP_SIZE; lane++) {
        const TileLoad *load = warp->lanes[lane].operands;
        u32 row = lane / 4, column = lane % 4 * 2;
        for (u32 tile = 0; tile < load->count; tile++)
            load->registers[tile] = tile_element(warp, tile, row, column, load->transposed) |
                                    tile_element(warp, tile, row, column + 1, load->transposed) << 16;
    }
}

void ptx_load_tiles(u32 *registers, u32 count, pred transposed, u64 row_address, Site site, Path path) {
    self->path = path;
    TileLoad load = {.registers = registers, .count = count, .transposed = transposed};
    ptx_sync_warp(ALL_LANES, site);
    if (ptx_thread->laneid < count * TILE_SIDE) load.row.whole = ptx_load_u128(row_address, site);
    gather(ALL_LANES, resolve_tiles, &load, site);
}
