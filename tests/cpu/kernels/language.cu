#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include <cassert>
#include <cstdio>

#include "specimen.cuh"

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

KERNEL(recursion) { z[TID] = fibonacci(x[TID]); }

struct Shape {
    __device__ virtual int area(int side) const { return side * side; }
};
struct Triangle : Shape {
    __device__ int area(int side) const override { return side * side / 2; }
};

KERNEL(indirect_calls) {
    Shape square;
    Triangle triangle;
    const Shape* shape = TID % 2 ? &triangle : &square;
    int (*functions[])(int) = {fibonacci, [](int n) { return -n; }};
    z[TID] = shape->area(x[TID]) + functions[TID % 2](x[TID]);
}

KERNEL(maths_library) {
    float v = x[TID] / 8.f;
    float singles[] = {expf(v), logf(v), sinf(1e6f * v), powf(v, 2.5f), erff(v), tanhf(v), rsqrtf(v), __expf(v)};
    double w = v, doubles[] = {exp(w), log(w), sin(1e6 * w), pow(w, 2.5), erf(w), tanh(w), rsqrt(w), exp(w)};
    z[TID] = 0;
    for (int i = 0; i < 8; i++) z[TID] += fabs(singles[i] - doubles[i]) <= 1e-6 * fabs(doubles[i]);
    z[64 + TID] = llrint(1e5 * (doubles[0] + doubles[1] + doubles[2] + doubles[3]));
}

KERNEL(narrow_floats) {
    __half2 halves = __hfma2(__floats2half2_rn(x[TID], 0.5f), __float2half2_rn(2), __float2half2_rn(1));
    __nv_bfloat16 rounded = __int2bfloat16_rn(256 + x[TID]);
    z[TID] = __half2int_rn(halves.x + halves.y) + __bfloat162int_rn(rounded);
}

KERNEL(tensor_cores) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) __half factor[256];
    __shared__ __align__(32) float product[256];
    for (int i = TID; i < 256; i += 32) factor[i] = x[i] % 7;
    __syncwarp();
    fragment<matrix_a, 16, 16, 16, __half, row_major> a;
    fragment<matrix_b, 16, 16, 16, __half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 1);
    load_matrix_sync(a, factor, 16);
    load_matrix_sync(b, factor, 16);
    mma_sync(c, a, b, c);
    store_matrix_sync(product, c, 16, mem_row_major);
    __syncwarp();
    for (int i = TID; i < 256; i += 32) z[i] = product[i];
}

KERNEL(fragment_past_the_end) {
    using namespace nvcuda::wmma;
    fragment<accumulator, 16, 16, 16, int> c;
    fill_fragment(c, 1);
    store_matrix_sync(z + 16, c, 16, mem_row_major);  // <-
}

KERNEL(cache_policy) {
    asm("{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy, 1.0;"
        "  ld.global.L2::cache_hint.b32 %0, [%1], policy; }"
        : "=r"(z[TID])
        : "l"(x + TID));
}

KERNEL(printing) { printf("%s %d: %5.2f %llx%%\n", "thread", TID, x[TID] / 4.0, 1ull << 40); }

KERNEL(failed_assertion) {
    assert(x[TID] < 40);  // <-
}

KERNEL(trap) {
    if (TID == 3) __trap();  // <-
}

__device__ int descend(int depth) { return depth ? descend(depth + 1) + 1 : 0; }

KERNEL(endless_recursion) { z[0] = descend(1); }
