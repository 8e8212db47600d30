/* Narrow formats and directed rounding. */
#include <fenv.h>
#include <math.h>

#include "arithmetic.h"
#include "runtime.h"

typedef struct { s32 exponent_bits, fraction_bits; u32 largest, nan; } Layout;

static const Layout LAYOUTS[] = {
    [FORMAT_F32] = {8, 23, 0x7f7fffff, 0x7fffffff},
    [FORMAT_TF32] = {8, 10, 0x3fbff, 0x3ffff},
    [FORMAT_F16] = {5, 10, 0x7bff, 0x7fff},
    [FORMAT_BF16] = {8, 7, 0x7f7f, 0x7fff},
    [FORMAT_E4M3] = {4, 3, 0x7e, 0x7f},
    [FORMAT_E5M2] = {5, 2, 0x7b, 0x7f},
};

float from_f16(u16 bits) {
    u32 sign = (u32)(bits & 0x8000) << 16, rest = bits & 0x7fff;
    if (rest >= 0x7c00) return from_f32(sign | 0x7f800000 | rest << 13);
    if (rest < 0x400) return sign ? rest * -0x1p-24f : rest * 0x1p-24f;
    return from_f32(sign | ((rest << 13) + ((127 - 15) << 23)));
}

float from_e4m3(u8 bits) {
    return (bits & 0x7f) == 0x7f ? NAN : from_f16((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 0x1p8f;
}

/* What to add to a magnitude so that dropping all below `unit` rounds it. */
static u64 rounding_bias(u64 magnitude, u64 unit, Rounding rounding, bool is_negative) {
    switch (rounding) {
    case ROUND_RN: return unit / 2 - !(magnitude & unit);
    case ROUND_RM: return is_negative ? unit - 1 : 0;
    case ROUND_RP: return is_negative ? 0 : unit - 1;
    default: return 0;
    }
}

u32 narrow(double value, Format format, Rounding rounding, pred keep_finite) {
    const Layout *layout = &LAYOUTS[format];
    if (value != value) return layout->nan;
    u64 bits = to_f64(value);
    bool is_negative = bits >> 63;
    u32 sign = (u32)is_negative << (layout->exponent_bits + layout->fraction_bits);
    s32 biased = bits >> 52 & 0x7ff, exponent = biased - 1023 + (1 << (layout->exponent_bits - 1)) - 1;
    u64 significand = (bits & ((1ull << 52) - 1)) | (u64)(biased != 0) << 52;
    s32 dropped = MIN(52 - layout->fraction_bits + MAX(1 - exponent, 0), 60);
    u64 bias = rounding_bias(significand, 1ull << dropped, rounding, is_negative);
    u64 magnitude = ((u64)MAX(exponent - 1, 0) << layout->fraction_bits) + ((significand + bias) >> dropped);
    if (magnitude <= layout->largest) return sign | magnitude;
    bool is_infinite = !keep_finite && (bias || isinf(value));
    return sign | (layout->largest + is_infinite);
}

double flush_subnormal(double value, Format format, Rounding rounding) {
    const Layout *layout = &LAYOUTS[format];
    u32 doubled_exponent = narrow(2 * value, format, rounding, false) >> layout->fraction_bits;
    return doubled_exponent % (1u << layout->exponent_bits) < 2 ? copysign(0, value) : value;
}

static double make_odd(double rounded, double error) {
    u64 bits = to_f64(rounded);
    if (error == 0 || bits & 1) return rounded;
    return from_f64((error > 0) == (rounded > 0) ? bits + 1 : bits - 1);
}

double odd_fma(double a, double b, double c, Rounding rounding) {
    double product = a * b, sum = product + c;
    if (!isfinite(sum)) return sum;
    if (sum == 0 && rounding == ROUND_RM) return -(-product - c);
    double from_c = sum - product;
    return make_odd(sum, (product - (sum - from_c)) + (c - from_c));
}

double odd_from_integer(s128 value) {
    if (value == (s32)value) return (s32)value;
    double rounded = value;
    return make_odd(rounded, value - (s128)rounded);
}

/* The operands are volatile so that the compiler keeps the operation between the two changes of mode. */
#define IN_MODE(rounding, expression)                                                          \
    fesetround((int[]){FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD}[rounding]); \
    volatile double result = expression;                                                       \
    fesetround(FE_TONEAREST);                                                                  \
    return result

double rounded_add(volatile double a, double b, Rounding rounding) { IN_MODE(rounding, a + b); }
double rounded_mul(volatile double a, double b, Rounding rounding) { IN_MODE(rounding, a * b); }
double rounded_div(volatile double a, double b, Rounding rounding) { IN_MODE(rounding, a / b); }
double rounded_sqrt(volatile double a, Rounding rounding) { IN_MODE(rounding, sqrt(a)); }
double rounded_fma(volatile double a, double b, double c, Rounding rounding) { IN_MODE(rounding, fma(a, b, c)); }

double rounded_from_integer(s128 value, Rounding rounding) {
    return value ? rounded_add((s64)(value >> 32) * 0x1p32, (u32)value, rounding) : 0;
}

double integral(double value, Rounding rounding) {
    switch (rounding) {
    case ROUND_RZ: return trunc(value);
    case ROUND_RM: return floor(value);
    case ROUND_RP: return ceil(value);
    default: return rint(value);
    }
}

u64 to_integer(double value, Rounding rounding, u32 bits, pred is_signed, pred nan_is_top_bit) {
    if (value != value) return (u64)nan_is_top_bit << (bits - 1);
    if (rounding != ROUND_RZ) value = integral(value, rounding);
    return clamp_integer(fabs(value) < 0x1p63 ? (s64)value : (s128)CLAMP(value, -0x1p64, 0x1p64), bits, is_signed);
}

/* Unlike fmin and fmax, these put -0 below +0 and pass over a signalling NaN too. */
double minimum(double a, double b) { return a != a || b < a || (b == a && signbit(b)) ? b : a; }
double maximum(double a, double b) { return a != a || b > a || (b == a && !signbit(b)) ? b : a; }

/* rcp.approx.ftz.f64 and rsqrt.approx.ftz.f64 see and give only this much. */
double upper_word(double value) { return from_f64(to_f64(value) >> 32 << 32); }
