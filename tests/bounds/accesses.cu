// Each kernel copies x to z. With `over` at 0 it is correct; otherwise the marked line strays.
#include <cassert>
#include <cstdio>
#if __CUDA_ARCH__ >= 700 || !defined(__CUDA_ARCH__)
#include <cuda_pipeline.h>
#include <mma.h>
#endif

#define KERNEL(name) __global__ void name(const float* x, float* z, int over)
#define I threadIdx.x

KERNEL(write_past) {
    z[I] = x[I];
    if (I == 63) z[I + over] = x[I];  // write_past
}

KERNEL(one_byte) {
    if (I == 63) reinterpret_cast<volatile char*>(z)[255 + over] = 0;  // one_byte
    z[I] = x[I];
}

KERNEL(read_before) {
    z[I] = x[I == 0 ? -over : int(I)];  // read_before
}

KERNEL(read_into_neighbour) {
    z[I] = x[I + (I == 5) * over * 320];  // read_into_neighbour
}

KERNEL(unused_read) {
    float unused = x[I + over];  // unused_read
    z[I] = x[I];
}

KERNEL(wide_read) {
    if (I >= 16) return;
    float4 v = reinterpret_cast<const float4*>(x)[I + (I == 15) * over];  // wide_read
    reinterpret_cast<float4*>(z)[I] = v;
}

KERNEL(misaligned) {
    if (I >= 16) return;
    float4 v = *reinterpret_cast<const float4*>(x + 4 * I + (I == 2) * over);  // misaligned
    reinterpret_cast<float4*>(z)[I] = v;
}

KERNEL(atomic) {
    z[I] = 0;
    atomicAdd(&z[I + (I == 63) * over], x[I]);  // atomic
}

KERNEL(shared_array) {
    __shared__ float tile[64], next[64];
    next[I] = 0;
    tile[I + (I == 63) * over] = x[I];  // shared_array
    __syncthreads();
    z[63 - I] = tile[63 - I] + next[63 - I];
}

KERNEL(dynamic_shared) {
    extern __shared__ float room[];
    room[I] = x[I];
    __syncthreads();
    z[63 - I] = room[63 - I + (I == 0) * over];  // dynamic_shared
}

__device__ __noinline__ float load(const float* from, int i) {
    return from[i];  // generic_pointer
}

KERNEL(generic_pointer) {
    __shared__ float tile[64];
    tile[I] = load(x, I);
    __syncthreads();
    z[I] = load(I % 2 ? tile : x, I + (I == 63) * over);
}

__constant__ float ones[2] = {1, 1};

KERNEL(constant_array) {
    z[I] = x[I] * ones[(I == 9) * (1 + over)];  // constant_array
}

__device__ float staging[64];

KERNEL(device_array) {
    staging[I + (I == 63) * over] += x[I];  // device_array
    z[I] = staging[I];
}

KERNEL(stored_pointer) {
    __shared__ const float* volatile rows[64];
    rows[I] = x + I;
    __syncthreads();
    z[63 - I] = rows[63 - I][(I == 0) * over];  // stored_pointer
}

KERNEL(end_pointer) {
    if (I) return;
    for (const float *p = x, *end = x + 64 + over; p != end; ++p) {
        float v = *p;  // end_pointer
        z[(p - x) % 64] = v;
    }
}

KERNEL(library_load) {
    z[I] = __ldg(x + I + (I == 63) * over);  // library_load
}

#if __CUDA_ARCH__ >= 700 || !defined(__CUDA_ARCH__)
KERNEL(async_copy) {
    __shared__ float tile[64];
    __pipeline_memcpy_async(tile + I, x + I + (I == 63) * over, 4);  // async_copy
    __pipeline_commit();
    __pipeline_wait_prior(0);
    z[I] = tile[I];
}

KERNEL(fragment) {
    __shared__ __align__(32) float tile[256 + 8];
    for (int i = I; i < 256; i += 64) tile[i] = x[i % 64];
    __syncthreads();
    using namespace nvcuda;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
    if (I < 32) wmma::load_matrix_sync(c, tile + 16 * over, 16, wmma::mem_row_major);  // fragment
    __syncthreads();
    if (I < 32) wmma::store_matrix_sync(tile, c, 16, wmma::mem_row_major);
    __syncthreads();
    z[I] = tile[I + 128];
}
#endif

KERNEL(local_array) {
    float own[4];
    for (int i = 0; i < 4; ++i) own[i] = x[I];
    z[I] = own[I % 4 + over * 4000];  // local_array
}

KERNEL(runaway) {
    int i = 0;
    if (I == 0 && over) while (x[i] != 12345.f) ++i;  // runaway
    z[I] = x[I] + i;
}

KERNEL(write_after_many_reads) {
    float sum = 0;
    for (int k = 0; k < 5000 * over; ++k) sum += x[64 + k];
    z[I + 64 * over] = x[I] + sum;  // write_after_many_reads
}

KERNEL(null_pointer) {
    z[I] = (over ? nullptr : x)[I];  // null_pointer
}

KERNEL(asserts) {
    assert(I + over < 64);  // asserts
    z[I] = x[I];
}

KERNEL(prints) {
    __shared__ char word[4];
    if (I == 0) {
        word[0] = 'h', word[1] = 'i', word[2] = 0;
        printf("%d %s %.1f %s\n", 7, "and", 2.5, word);
    }
    z[I] = x[I] + over;
}

KERNEL(widened_load) {
    // Optimised, the three loads become one of 16 bytes, which ends past the array.
    __shared__ __align__(16) float three[3];
    if (I < 3) three[I] = 0;
    __syncthreads();
    z[I] = x[I] + three[0] + three[1] + three[2];
}

KERNEL(either_local) {
    float first[4] = {}, second[4] = {};
    float* chosen = I % 2 ? first : second;
    z[I] = x[I] + chosen[3 + 100 * over];  // either_local
}

KERNEL(unsigned_halo) {
    __shared__ float tile[65];
    float* inner = tile + 1;
    tile[I] = x[I];
    __syncthreads();
    z[I] = over ? inner[threadIdx.x - 1] : tile[I];  // unsigned_halo
}

KERNEL(sentinel_index) {
    __shared__ float tile[64];
    tile[I] = x[I];
    z[I] = tile[I == 5 && over ? INT_MIN + 5 : int(I)];  // sentinel_index
}

KERNEL(local_vector) {
    // -G puts `own` 4 bytes into the frame.
    float scale[1] = {1}, own[4], more[4];
    *reinterpret_cast<float4*>(own) = reinterpret_cast<const float4*>(x)[I / 4];
    *reinterpret_cast<float4*>(more) = *reinterpret_cast<float4*>(own);
    const int at = more[I % 4] == x[I] ? I : 1000;
    z[at] = x[I + (I == 63) * over] * scale[0];  // local_vector
}

KERNEL(tests_alignment) {
    const bool aligned = reinterpret_cast<size_t>(x) % 256 == 0;
    z[I] = aligned && __isGlobal(x) && !__isShared(x) ? x[I] : 0;
}
