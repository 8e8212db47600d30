/* What the instruction tables call where C has no operator. Registers hold bits; these give them meaning. */
#pragma once

#include "ptx.h"

#define PURE EXPORT __attribute__((const))

typedef enum { ROUND_RN, ROUND_RZ, ROUND_RM, ROUND_RP } Rounding;
typedef enum { FORMAT_F32, FORMAT_TF32, FORMAT_F16, FORMAT_BF16, FORMAT_E4M3, FORMAT_E5M2 } Format;

/* ---- Bits to numbers and back. The GPU's single-precision arithmetic has only one NaN. ---- */

#define PUN(From, To, value) ((union { From from; To to; }){value}).to
#define from_f32(bits) PUN(u32, float, bits)
#define from_f64(bits) PUN(u64, double, bits)
#define from_bf16(bits) from_f32((u32)(bits) << 16)
#define bits_f32(value) PUN(float, u32, value)
#define to_f64(value) PUN(double, u64, value)
INLINE u32 to_f32(float value) {
    if (LIKELY(value == value)) return bits_f32(value);
    __asm__ volatile(""); /* Keeps this a branch. A conditional move would delay every result. */
    return 0x7fffffff;
}
PURE float from_f16(u16 bits);
PURE float from_e4m3(u8 bits);
#define from_e5m2(bits) from_f16((u16)(bits) << 8)
PURE u32 narrow(double value, Format format, Rounding rounding, pred keep_finite);

INLINE u32 flush_f32(u32 bits) { return bits & 0x7f800000 ? bits : bits & 0x80000000; }
INLINE u16 flush_f16(u16 bits) { return bits & 0x7c00 ? bits : bits & 0x8000; }
INLINE u16 flush_bf16(u16 bits) { return bits & 0x7f80 ? bits : bits & 0x8000; }
INLINE u64 flush_f64(u64 bits) { return bits & 0x7ffull << 52 ? bits : bits & 1ull << 63; }

/* A result is flushed if it would be subnormal even after rounding to full precision. */
PURE double flush_subnormal(double value, Format format, Rounding rounding);
INLINE double flush_tiny(double value, double least_normal, Format format, Rounding rounding) {
    return UNLIKELY(__builtin_fabs(value) < least_normal) ? flush_subnormal(value, format, rounding) : value;
}

INLINE double saturate(double value) { return value > 1 ? 1 : value > 0 ? value : 0; }
INLINE double relu(double value) { return value <= 0 ? 0 : value; }

/* ---- Floating point ---- */

/* These two round to odd, so that narrowing their result rounds only once. The product must be exact. */
PURE double odd_fma(double a, double b, double c, Rounding rounding);
PURE double odd_from_integer(s128 value);

PURE double rounded_add(double a, double b, Rounding rounding);
PURE double rounded_mul(double a, double b, Rounding rounding);
PURE double rounded_div(double a, double b, Rounding rounding);
PURE double rounded_sqrt(double a, Rounding rounding);
PURE double rounded_fma(double a, double b, double c, Rounding rounding);
PURE double rounded_from_integer(s128 value, Rounding rounding);
PURE double integral(double value, Rounding rounding);
PURE u64 to_integer(double value, Rounding rounding, u32 bits, pred is_signed, pred nan_is_top_bit);
PURE double minimum(double a, double b);
PURE double maximum(double a, double b);
PURE double upper_word(double value);

/* These move a float or a double by a few units in the last place, up or down as the seed has it. */
EXPORT u64 shake(u64 value, u32 bits, pred is_inexact, u32 salt);
EXPORT u64 shake_approximation(u64 value, u32 bits, u32 salt);

/* ---- Integers ---- */

#define CLAMP(value, low, high) ((value) < (low) ? (low) : (value) > (high) ? (high) : (value))
INLINE s32 saturate_s32(s64 value) { return CLAMP(value, -0x80000000ll, 0x7fffffffll); }
INLINE s64 low24(s64 value, pred is_signed) { return is_signed ? value << 40 >> 40 : value & 0xffffff; }
INLINE u64 with_carry_out(u128 wide, u32 bits) { return ptx_thread->carry = wide >> bits & 1, wide; }

PURE u64 clamp_integer(s128 value, u32 bits, pred is_signed);
PURE u64 reverse_bits(u64 value, u32 bits);
PURE u32 find_top_bit(s128 value, u32 bits, pred as_shift);
PURE u32 find_nth_bit(u32 mask, u32 base, s32 offset);
PURE u64 extract_field(u64 value, u32 start, u32 length, u32 bits, pred is_signed);
PURE u64 insert_field(u64 field, u64 into, u32 start, u32 length, u32 bits);
PURE u32 bit_mask(u32 start, u32 length);
PURE u32 extend_low_bits(u32 value, u32 length, pred is_signed);
PURE u32 permute_bytes(u32 a, u32 b, u32 selectors);
PURE u32 lookup_logic(u32 a, u32 b, u32 c, u32 table);
PURE u32 differences(u32 a, u32 b, u32 bits, pred summed);
PURE u32 dot_product(u32 a, pred a_is_signed, u32 b, pred b_is_signed, u32 terms);
