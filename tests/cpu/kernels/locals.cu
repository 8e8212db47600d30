#include <cuda_fp16.h>

#include "specimen.cuh"

// x[i] is i + 1, which the compiler cannot know.

KERNEL(array_into_the_next) {
    int first[4] = {}, second[4] = {};
    first[x[3]] = 1;  // <-
    z[0] = first[x[0]] + second[x[0]];
}

KERNEL(array_into_the_one_before) {
    int first[4] = {}, second[4] = {};
    z[0] = first[x[0]] + second[-x[0]];  // <-
}

KERNEL(array_into_its_padding) {
    char letters[3] = {};
    int4 wide[2] = {};
    z[0] = wide[x[0]].x + letters[x[2]];  // <-
}

KERNEL(past_the_last_row) {
    typedef const float Row[3];
    Row matrix[2] = {};
    float after[8] = {};
    z[0] = after[x[0]] + matrix[x[1]][0];  // <-
}

KERNEL(vector_as_an_array) {
    uint4 left = {}, right = {};
    for (int j = 0; j <= 4; j++) ((int*)&left)[j] = ((int*)&right)[j % 4];  // <-
}

KERNEL(wide_store_into_a_narrow_vector) {
    int2 narrow;
    int4 after = {};
    *(int4*)&narrow = *(const int4*)x;  // <-
    z[0] = narrow.x + after.y;
}

__device__ void clear(int* values, int count) {
    for (int i = 0; i < count; i++) values[i] = 0;
}

__device__ __forceinline__ int pick(int index) {
    int table[2] = {}, other[2] = {};
    return table[index] + other[index % 2];
}

KERNEL(in_a_callee) {
    int few[2], more[8];
    clear(more, 8);
    clear(few, 3);
}

KERNEL(in_an_inlined_function) { z[0] = pick(x[0]) + pick(x[1]); }

struct Triple {
    int values[3];
};

__device__ int member(Triple triple, int index) {
    int beside[4] = {};
    return triple.values[index] + beside[index];
}

KERNEL(in_a_struct_passed_by_value) { z[0] = member({{1, 2, 3}}, x[2]); }

// ---- Innocent ----

KERNEL(pointers_to_the_ends) {
    int first[3] = {1, 2, 3}, second[2] = {4, 5}, sum = 0;
    for (int* p = first; p != first + 3; p++) sum += *p;
    for (int* p = first + 3; p != first;) sum += *--p;
    for (int* p = &second[2]; p != second; p--) sum += p[-1];
    for (int value : second) sum += value;
    z[0] = sum;
}

KERNEL(one_pointer_for_two_arrays) {
    int even[2] = {1, 2}, odd[3] = {3, 4, 5};
    int* chosen = TID % 2 ? odd : even;
    z[TID] = chosen[x[TID % 2]];
}

KERNEL(scopes_and_temporaries) {
    int sum = 0;
    {
        char small[3] = {1, 2, 3};
        sum += small[x[1]];
    }
    {
        int large[9] = {};
        large[x[7]] = 4;
        sum += large[8];
    }
    __half2 pair = __hadd2(__floats2half2_rn(1, 2), __floats2half2_rn(3, 4));
    auto scaled = [&](int factor) { return factor * (sum + int(__high2float(pair))); };
    const Triple& bound = Triple{{7, 8, 9}};
    z[0] = scaled(2) + member(bound, x[1]);
}

__device__ int depth_with_many_locals(int depth) {
    int a[1] = {1}, b[1] = {}, c[1] = {}, d[1] = {}, zero = depth / 1000;
    return depth ? a[zero] + b[zero] + c[zero] + d[zero] + depth_with_many_locals(depth - 1) : 0;
}

KERNEL(deep_recursion) { z[0] = depth_with_many_locals(x[239]); }
