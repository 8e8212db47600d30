// Addressing at sizes that are too large to run. With Index 32 bits wide, the line marked `<-` overflows.
#include <cassert>
#include <cstdint>

#define KERNEL(name) \
    template <class Index> __global__ void name(const float* x, float* y, const int* ids, int64_t rows, int64_t cols)
#define PLAIN(name) __global__ void name(const float* x, float* y, const int* ids, int64_t rows, int64_t cols)
#define THREAD ((int64_t)blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS ((int64_t)gridDim.x * blockDim.x)

KERNEL(row_offset) {
    Index start = Index(blockIdx.x) * Index(cols);  // <-
    for (int c = threadIdx.x; c < cols; c += blockDim.x) y[start + c] = x[start + c];
}

KERNEL(late_turns_of_a_grid_stride_loop) {
    for (Index i = THREAD; i < rows * cols; i += Index(THREADS))  // <-
        y[i] = x[i];
}

KERNEL(loop_within_a_loop) {
    for (int64_t r = blockIdx.x; r < rows; r += 16)
        for (int c = threadIdx.x; c < cols && blockIdx.x < 16; c += blockDim.x) {
            Index at = r * cols + c;  // <-
            y[at] = x[at];
        }
}

KERNEL(counter_that_a_lambda_holds) {
    int64_t i = THREAD;
    auto copy = [&] { y[Index(i)] = x[Index(i)]; };  // <-
    for (; i < rows * cols; i += THREADS) copy();
}

KERNEL(total_in_a_guard) {
    Index total = Index(rows) * Index(cols);  // <-
    for (int64_t i = THREAD; i < total; i += THREADS) y[i] = x[i];
}

KERNEL(gathered_rows) {
    Index start = Index(ids[threadIdx.x % 4]) * Index(cols);  // <-
    if (blockIdx.x == 0) y[threadIdx.x] = x[start];
}

template <class Index> struct View {
    const float* data;
    Index stride;
    struct Place { Index offset, column; };
    __device__ Place place(Index row, Index column) const {
        return {row * stride, column};  // <-
    }
    __device__ float at(Place place) const { return data[place.offset + place.column]; }
};

KERNEL(through_calls_and_structs) {
    View<Index> view = {x, Index(cols)};
    if (threadIdx.x == 0) y[blockIdx.x] = view.at(view.place(blockIdx.x, 0));
}

KERNEL(through_shared_memory) {
    __shared__ Index start;
    if (threadIdx.x == 0) start = Index(blockIdx.x) * Index(cols);  // <-
    __syncthreads();
    if (threadIdx.x < cols) y[start + threadIdx.x] = 1;
}

KERNEL(behind_a_branch_on_the_data) {
    Index start = Index(blockIdx.x) * Index(cols);  // <-
    float best = 0;
    for (int64_t c = threadIdx.x; c < cols; c += blockDim.x)
        if (x[blockIdx.x * cols + c] > best) best = expf(x[blockIdx.x * cols + c]);
    if (threadIdx.x == 0) atomicAdd(y + start, best);
}

KERNEL(bytes_of_a_pitch) {
    Index bytes = Index(blockIdx.x) * Index(cols) * 4;  // <-
    if (threadIdx.x == 0) *(float*)((char*)y + bytes) = 1;
}

KERNEL(last_row_in_the_first_block) {
    Index start = Index(rows - 1 - blockIdx.x) * Index(cols);  // <-
    if (threadIdx.x == 0) y[start] = __ldg(x + start);
}

KERNEL(through_a_shuffle) {
    float sum = __shfl_xor_sync(~0u, x[THREAD], 1);
    Index start = threadIdx.x % 32 ? 0 : Index(blockIdx.x) * Index(cols);  // <-
    y[__shfl_sync(~0u, start, 0)] = sum;
}

KERNEL(odd_constant_stride) {
    Index start = Index(blockIdx.x / 250) * 16974593;  // <-
    y[start] = 0;
}

PLAIN(carry_and_dropout) {
    for (int64_t i = THREAD; i < rows * cols; i += THREADS) {
        unsigned low = unsigned(i) + 4, random = unsigned(i) * 1664525u + 1013904223u, head = 4294967000u;
        y[i] = (low < unsigned(i)) + (random < 429496729u) + (head + unsigned(i) - head < 1000) + (int(random) < 0);
    }
}

PLAIN(top_bits_of_a_hash) {
    unsigned factor = 2654435761u + 2 * unsigned(cols);
    y[THREAD] = x[blockIdx.x * cols + (threadIdx.x * factor >> 22)];
}

PLAIN(remainder_of_a_hash) {
    unsigned hash = unsigned(THREAD) * unsigned(THREAD) * 31 + 7;
    y[THREAD] = x[hash % unsigned(cols)] + x[hash & 1023] + x[(hash ^ hash >> 7) / 4096];
}

PLAIN(hash_scaled_to_a_range) {
    unsigned hash = unsigned(THREAD) * 1000003u * 1000003u;
    y[THREAD] = x[(uint64_t)hash * cols >> 32] + x[__umulhi(hash, cols)] + x[hash / 70000];
}

PLAIN(random_number_in_a_comparison) {
    unsigned state = 7 * unsigned(cols > 0) * 1103515245u + 12345u, other = unsigned(THREAD) * 69069u * 69069u;
    if (state < 1u << 31 || other < 1u << 30) y[THREAD] = 0;
}

PLAIN(ring_counter) {
    unsigned head = 0xfffffff0u + unsigned(blockIdx.x * cols), tail = head + threadIdx.x;
    if (tail - head < 64) y[(tail - head) + blockIdx.x * cols] = x[tail & 255];
}

PLAIN(one_less_before_a_guard) {
    unsigned before = threadIdx.x - 1;
    const float* row = x + blockIdx.x * cols;
    y[THREAD] = (before < cols ? row[before] : 0) + row[min(before, unsigned(cols - 1))] + row[before + 1];
}

PLAIN(unsigned_that_uses_its_top_bit) {
    unsigned at = 0x7fffffffu / unsigned(rows) * blockIdx.x;
    y[(at + at + threadIdx.x) & ~3u] = 0;
}

PLAIN(low_bits_of_a_wide_index) {
    for (int64_t i = THREAD; i < rows * cols; i += THREADS) y[i] = x[int(i) & 31] + x[int(i) - int(i - 5)];
}

PLAIN(address_from_the_data) {
    int label = x[blockIdx.x * cols];  // From 1.
    y[THREAD] = x[label - 1] + x[int64_t(label * 70000 + 70000 * 70000ll * !label)];
}

PLAIN(index_that_a_search_of_the_data_sets) {
    __shared__ int found;
    if (threadIdx.x == 0) found = -1;
    __syncthreads();
    if (x[THREAD] > 0) found = threadIdx.x;
    __syncthreads();
    y[THREAD] = x[found];
}

PLAIN(guard_that_lies_in_the_data) {
    if (x[THREAD] == 0) y[rows * cols + threadIdx.x] = 0;
    assert(x[THREAD] != 0);
}

PLAIN(wait_for_the_block_before) {
    if (blockIdx.x && threadIdx.x == 0)
        while (!((volatile float*)y)[blockIdx.x - 1]) {}
}

PLAIN(column_that_starts_over) {
    int column = threadIdx.x;
    for (int64_t i = THREAD; i < rows * cols; i += THREADS, column = (column + 1) % 60000) y[i] = x[column];
}

PLAIN(overrun_of_the_last_row) {
    if (threadIdx.x == 0) y[(blockIdx.x + (rows > 65536)) * cols] = 0;  // <-
}
