/* Other rounding, for translate/shaking.py. One instruction moves equal values alike, so they stay equal. */
#include "arithmetic.h"
#include "runtime.h"

static u32 shaken_bits, shaking_seed;

EXPORT void harness_set_rounding(u32 bits, u32 seed) {
    shaken_bits = bits;
    shaking_seed = seed;
}

/* Underflow and overflow are no matter of rounding, so a value near either stays. */
static u64 moved(u64 value, u32 bits, u32 distance, u32 salt) {
    u32 largest = bits == 32 ? 0xff : 0x7ff, exponent = value >> (bits == 32 ? 23 : 52) & largest;
    if (bits < shaken_bits || exponent < 2 || exponent > largest - 2) return value;
    return mixed(mixed(value) ^ ((u64)shaking_seed << 32 | salt)) & 1 ? value + distance : value - distance;
}

/* An exact result that needs nearly all its bits comes from a number that was rounded before, such as 0.1f. */
u64 shake(u64 value, u32 bits, pred is_inexact, u32 salt) {
    return moved(value, bits, is_inexact || value & (bits == 32 ? 0xff : 0xffff), salt);
}

/* A short result, such as the root of a square, is taken to be exact. */
u64 shake_approximation(u64 value, u32 bits, u32 salt) {
    return moved(value, bits, value & (bits == 32 ? 0x3fff : 0xffffffff) ? 2 : 0, salt);
}
