#include "specimen.cuh"

// ---- Bounds ----

// Optimised, the load sinks under the guard.
KERNEL(load_before_the_guard) {
    int value = x[GID];  // <-
    if (GID < 256) z[GID] = value;
}

KERNEL(load_under_the_guard) {
    if (GID < 256) z[GID] = x[GID];
}

KERNEL(unused_load) {
    [[maybe_unused]] int value = x[TID - 1];  // <-
}

KERNEL(constant_index_past_a_local_array) {
    int values[4] = {1, 2, 3, 4};
    z[0] = values[4];  // <-
}

// Optimised, these are one load of 16 bytes.
KERNEL(three_of_an_aligned_array) {
    __shared__ __align__(16) int s[3];
    if (TID < 3) s[TID] = x[TID];
    __syncthreads();
    z[0] = s[0] + s[1] + s[2];
}

KERNEL(into_the_next_shared_array) {
    __shared__ int first[63], second[64];
    second[TID] = 0;
    first[TID] = 1;  // <-
}

KERNEL(dynamic_shared) {
    extern __shared__ int dynamic[];
    dynamic[TID] = x[TID];  // <-
    __syncthreads();
    z[TID] = dynamic[TID / 2];
}

__constant__ int table[4] = {10, 20, 30, 40};
__device__ int launches = 6;

KERNEL(past_a_constant_array) {
    z[TID] = table[TID % 5];  // <-
}

KERNEL(device_variables) { z[0] = table[x[1]] + ++launches; }

KERNEL(atomic_past_the_end) {
    atomicAdd(&zeros[x[255]], 1);  // <-
}

KERNEL(pointer_leaves_and_returns) { z[TID] = (x - 1000)[TID + 1000]; }

KERNEL(null_pointer) {
    z[0] = *(int*)(size_t)zeros[0];  // <-
}

// ---- Alignment ----

KERNEL(vector_at_an_odd_element) {
    *(int4*)z = *(const int4*)(x + 1);  // <-
}

KERNEL(shared_vector_at_an_odd_element) {
    __shared__ __align__(16) int s[8];
    *(int4*)(s + 2) = *(const int4*)x;  // <-
}

// As it ships, the array is in registers. Only the debug build gives it an address, and a poor one.
KERNEL(local_array_as_a_vector) {
    float before[1] = {1}, values[8], after[1] = {2};
    *(float4*)values = make_float4(x[0], x[1], x[2], x[3]);
    for (int i = 4; i < 8; i++) values[i] = x[i];
    float4 last = ((float4*)values)[x[0]];
    z[0] = before[zeros[0]] + after[zeros[0]] + values[3] + last.x + last.w;
}

// ---- Memory that nothing wrote ----

KERNEL(tail_of_the_tile_is_summed) {
    __shared__ int s[64];
    if (TID < 40) s[TID] = x[TID];
    __syncthreads();
    int sum = 0;
    for (int i = 0; i < 64; i++) sum += s[i];  // <-
    z[TID] = sum;
}

KERNEL(padding_is_read_and_dropped) {
    __shared__ int s[64];
    if (TID < 40) s[TID] = x[TID];
    __syncthreads();
    int doubled = 2 * s[TID];
    if (TID < 40) z[TID] = doubled;
}

// The usual poison is a NaN, which fmaxf passes over.
KERNEL(tail_of_the_tile_in_a_maximum) {
    __shared__ float s[2];
    s[0] = x[0];
    z[0] = fmaxf(s[0], s[1]);  // <-
}

KERNEL(shared_from_an_earlier_block) {
    __shared__ int s;
    if (BID == 0) s = 1;
    z[BID] = s;  // <-
}

KERNEL(output_is_accumulated) {
    z[TID] += x[TID];  // <-
}

KERNEL(atomic_on_unwritten_output) {
    atomicAdd(z, x[TID]);  // <-
}

KERNEL(unwritten_scratch) {
    z[TID] = spare[TID] / 2;  // <-
}

KERNEL(accumulator_without_a_start) {
    int sum;
    for (int i = 0; i < x[3]; i++) sum += x[i];  // <-
    z[0] = sum;
}

KERNEL(variable_set_in_one_branch) {
    int value;
    if (x[TID] == 1) value = x[TID];
    z[TID] = value;  // <-
}

KERNEL(variable_set_wherever_it_is_used) {
    int value;
    if (x[TID] <= 8) value = x[TID];
    if (TID < 8) z[TID] = value;
}

KERNEL(local_array_half_filled) {
    int values[4];
    for (int i = 0; i < 2; i++) values[i] = x[i];
    z[0] = values[x[2]];  // <-
}

struct Doubler {
    __device__ int operator()(int value) const { return 2 * value; }
};
__device__ int apply(Doubler function, int value) { return function(value); }

KERNEL(empty_struct_as_an_argument) { z[TID] = apply(Doubler(), x[TID]); }

struct Padded {
    char small;
    int large;
};

KERNEL(struct_with_padding) {
    __shared__ Padded s[1];
    Padded padded;
    padded.small = 1;
    padded.large = x[4];
    s[0] = padded;
    Padded copy = s[0];
    z[0] = copy.small + copy.large;
}

KERNEL(shuffle_from_a_missing_lane) {
    int sum = x[TID];
    for (int step = 16; step; step /= 2) sum += __shfl_down_sync(ALL, sum, step);  // <-
    if (TID == 0) z[0] = sum;
}

KERNEL(missing_lane_is_ignored) {
    int next = __shfl_down_sync(ALL, x[TID], 1);
    z[TID] = TID + 1 < blockDim.x ? next : 0;
}
