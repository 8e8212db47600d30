/* Bit manipulation, as the PTX manual defines it. */
#include "arithmetic.h"
#include "runtime.h"

static u64 low_ones(u32 count) { return count < 64 ? (1ull << count) - 1 : -1ull; }

u64 clamp_integer(s128 value, u32 bits, pred is_signed) {
    s128 highest = low_ones(bits - is_signed), lowest = is_signed ? -highest - 1 : 0;
    return CLAMP(value, lowest, highest);
}

u64 reverse_bits(u64 value, u32 bits) {
    value = (value & 0x5555555555555555) << 1 | (value >> 1 & 0x5555555555555555);
    value = (value & 0x3333333333333333) << 2 | (value >> 2 & 0x3333333333333333);
    value = (value & 0x0f0f0f0f0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f0f0f0f0f);
    return __builtin_bswap64(value) >> (64 - bits);
}

u32 find_top_bit(s128 value, u32 bits, pred as_shift) {
    u64 magnitude = value < 0 ? ~value : value;
    if (!magnitude) return -1u;
    u32 position = 63 - __builtin_clzll(magnitude);
    return as_shift ? bits - 1 - position : position;
}

u32 find_nth_bit(u32 mask, u32 base, s32 offset) {
    if (!offset) return base < 32 && mask >> base & 1 ? base : -1u;
    s64 left = llabs(offset);
    for (u32 position = base; position < 32; position += offset > 0 ? 1 : -1)
        if (mask >> position & 1 && !--left) return position;
    return -1u;
}

u64 extract_field(u64 value, u32 start, u32 length, u32 bits, pred is_signed) {
    if (!length) return 0;
    u32 present = start < bits ? MIN(length, bits - start) : 0;
    u64 field = present ? value >> start & low_ones(present) : 0;
    bool is_negative = is_signed && value >> MIN((u64)start + length - 1, bits - 1) & 1;
    return is_negative ? field | ~low_ones(present) : field;
}

u64 insert_field(u64 field, u64 into, u32 start, u32 length, u32 bits) {
    if (start >= bits) return into;
    u64 mask = low_ones(length) << start;
    return (into & ~mask) | (field << start & mask);
}

u32 bit_mask(u32 start, u32 length) { return start < 32 ? low_ones(length) << start : 0; }

u32 extend_low_bits(u32 value, u32 length, pred is_signed) { return extract_field(value, 0, length, 32, is_signed); }

u32 permute_bytes(u32 a, u32 b, u32 selectors) {
    u64 bytes = (u64)b << 32 | a;
    u32 result = 0;
    for (u32 place = 0; place < 4; place++, selectors >>= 4) {
        s8 byte = bytes >> 8 * (selectors & 7);
        result |= (u32)(u8)(selectors & 8 ? byte >> 7 : byte) << 8 * place;
    }
    return result;
}

u32 lookup_logic(u32 a, u32 b, u32 c, u32 table) {
    u32 result = 0;
    FOR_EACH_BIT(row, table & 0xff) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

/* The absolute difference of each part of `bits` bits: in its place, or all added up. */
u32 differences(u32 a, u32 b, u32 bits, pred summed) {
    u32 result = 0;
    for (u32 start = 0; start < 32; start += bits)
        result += abs((s32)((a >> start & low_ones(bits)) - (b >> start & low_ones(bits)))) << (summed ? 0 : start);
    return result;
}

/* Of `terms` equal parts of a with as many bytes of b. */
u32 dot_product(u32 a, pred a_is_signed, u32 b, pred b_is_signed, u32 terms) {
    u32 sum = 0, part = 32 / terms;
    for (u32 term = 0; term < terms; term++)
        sum += extract_field(a, part * term, part, 32, a_is_signed) * extract_field(b, 8 * term, 8, 32, b_is_signed);
    return sum;
}
