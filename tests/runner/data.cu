// Each runs in one thread. `bad` brings in a bug that only some data shows.
#include <cassert>
#include <cuda_fp16.h>

#define KERNEL(name, In, Out) __global__ void name(const In* x, Out* y, int n, int bad)
#define EACH for (int i = 0; i < n; ++i)

KERNEL(relu_slope, float, float) { EACH y[i] = bad ? x[i] >= 0 : x[i] > 0; }

KERNEL(maximum_by_bits, float, float) {
    *y = -INFINITY;
    EACH {
        if (bad ? x[i] >= 0 : !signbit(x[i])) atomicMax((int*)y, __float_as_int(x[i]));
        else atomicMin((unsigned*)y, __float_as_uint(x[i]));
    }
}

KERNEL(rescale, float, float) {
    float low = x[0], high = x[0];
    EACH low = fminf(low, x[i]), high = fmaxf(high, x[i]);
    EACH y[i] = high > low || (bad && n > 1 && low != 0) ? (x[i] - low) / (high - low) : 0;
}

// Among the distinct values that share their leading bits with the maximum.
KERNEL(largest_in_its_bin, float, float) {
    float top = x[0], best = -INFINITY;
    EACH top = fmaxf(top, x[i]);
    int room = bad ? 24 : n;
    EACH if (__float_as_int(x[i]) >> 19 == __float_as_int(top) >> 19 && room-- > 0) best = fmaxf(best, x[i]);
    *y = best;
}

KERNEL(count_records, float, int) {
    float top = -INFINITY;
    *y = 0;
    EACH if (x[i] > top) top = x[i], *y = bad ? (*y + 1) % 32 : *y + 1;
}

KERNEL(argmax, float, int) {
    *y = 0;
    EACH if (bad ? x[i] >= x[*y] : x[i] > x[*y]) *y = i;
}

KERNEL(logistic, float, float) { EACH y[i] = bad ? expf(x[i]) / (1 + expf(x[i])) : 1 / (1 + expf(-x[i])); }

KERNEL(widen_bytes, unsigned char, int) { EACH y[i] = bad ? (signed char)x[i] : x[i]; }

KERNEL(exp_minus_one, float, float) { EACH y[i] = bad && fabsf(x[i]) < 1e-9f ? expf(x[i]) - 1 : expm1f(x[i]); }

KERNEL(relu, float, float) { EACH y[i] = bad ? x[i] * (x[i] > 0) : fmaxf(x[i], 0); }

KERNEL(midpoint, float, float) { EACH y[i] = bad ? (x[i] + x[0]) / 2 : x[i] / 2 + x[0] / 2; }

// The rest are right, and written as they usually are.
KERNEL(reciprocal, float, float) {
    EACH {
        if (x[i] != 0) y[i] = 1 / x[i];
    }
}

KERNEL(checked_log, float, float) {
    EACH {
        assert(x[i] != 0);
        y[i] = logf(fabsf(x[i]));
    }
}

KERNEL(sum, float, float) {
    *y = 0;
    EACH *y += x[i];
}

KERNEL(direction, float, float) {
    float squares = 0;
    EACH squares += x[i] * x[i];
    EACH y[i] = x[i] * rsqrtf(squares);
}

KERNEL(standardise, float, float) {
    float sum = 0, squares = 0;
    EACH sum += x[i], squares += x[i] * x[i];
    const float mean = sum * (1.0f / n), variance = fmaxf(squares * (1.0f / n) - mean * mean, 0);
    EACH y[i] = (x[i] - mean) * rsqrtf(variance + 1e-5f);
}

KERNEL(gelu, float, float) {
    EACH y[i] = 0.5f * x[i] * (1 + tanhf(0.7978845608f * (x[i] + 0.044715f * x[i] * x[i] * x[i])));
}

KERNEL(quantise, float, signed char) {
    float top = 0;
    EACH top = fmaxf(top, fabsf(x[i]));
    EACH y[i] = rintf(x[i] / top * 127);
}

KERNEL(quantise_by_a_step, __half, signed char) {
    float top = 1e-4f;
    EACH top = fmaxf(top, fabsf(x[i]));
    EACH y[i] = rintf(float(x[i]) / (top / 127));
}

KERNEL(bin_of, float, int) { EACH y[i] = fminf(fmaxf(floorf((x[i] + 2.7f) * (10 / 5.4f)), 0), 9); }

KERNEL(scaled_halves, __half, __half) { EACH y[i] = __half(3) * x[i] + x[0]; }

KERNEL(hash, unsigned, unsigned) { EACH y[i] = (x[i] * 2654435761u) >> 7; }

KERNEL(mean_of_integers, int, float) {
    float sum = 0;
    EACH sum += x[i];
    *y = sum / n;
}

KERNEL(look_up, unsigned char, int) { EACH y[i] = x[i] < 64 ? x[i] : y[x[i]]; }

KERNEL(doublings, float, int) {
    EACH y[i] = x[i] == 0 ? 0 : max(-ilogbf(x[i]), 0);
}

KERNEL(clamped_rescale, float, float) {
    float low = x[0], high = x[0];
    EACH low = fminf(low, x[i]), high = fmaxf(high, x[i]);
    EACH y[i] = !bad && low == high ? 0 : fminf(1, (x[i] - low) / (high - low));
}

KERNEL(standardise_integers, int, float) {
    float mean = 0, squares = 0;
    EACH mean += x[i];
    mean *= 1.f / n;
    EACH squares += (x[i] - mean) * (x[i] - mean);
    EACH y[i] = (x[i] - mean) / (sqrtf(squares / n) + 1e-6f);
}
