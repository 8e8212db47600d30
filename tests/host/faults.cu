// y = 2 * x, gone wrong in each way that host code can. The lines that a finding should name end in `// <-`.
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#define CASE(name) if (which == std::string(#name))
#define CHECK(call) if (call) exit(3)

__device__ int launches;
__constant__ float factors[2];

__global__ void twice(const float* x, float* y, int n) {
    if (threadIdx.x < n) y[threadIdx.x] = 2 * x[threadIdx.x];
}
__global__ void counted(const float* x, float* y) { y[threadIdx.x] = (2 + atomicAdd(&launches, 1) / 4) * x[threadIdx.x]; }
__global__ void add(float* y, float value) { atomicAdd(y + threadIdx.x, value); }

static cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, flags);
    return stream;
}

void run(const char* which, const float* x, float* y, int n) {
    const size_t bytes = n * sizeof(float);
    float *piece, *shared;
    cudaMalloc(&piece, bytes);
    CASE(copy_past_the_end) {
        cudaMemcpy(piece + 1, x, bytes, cudaMemcpyDeviceToDevice);  // <-
    }
    CASE(copy_from_before_the_start) {
        cudaMemcpyAsync(piece, x - 1, bytes, cudaMemcpyDeviceToDevice);  // <-
    }
    CASE(copy_into_a_short_vector) {
        std::vector<float> values(n - 1);
        cudaMemcpy(values.data(), x, bytes, cudaMemcpyDeviceToHost);  // <-
    }
    CASE(copy_into_a_short_static) {
        static float values[3];
        cudaMemcpy(values, x, bytes, cudaMemcpyDeviceToHost);  // <-
    }
    CASE(copy_over_the_stack) {
        cudaMalloc(&shared, 1 << 16);
        cudaMemcpy(&piece, shared, 1 << 16, cudaMemcpyDeviceToHost);  // <-
    }
    CASE(overlapping_copy) {
        cudaMemcpy(piece + 1, piece, 8, cudaMemcpyDeviceToDevice);  // <-
    }
    CASE(answer_of_a_query_ignored) {
        cudaMallocHost(&shared, bytes);
        cudaMemcpyAsync(shared, x, bytes, cudaMemcpyDeviceToHost);  // <-
        cudaStreamQuery(0);
        printf("%f", shared[1]);  // <-
    }
    CASE(gives_up_for_lack_of_memory) {
        if (cudaMalloc(&shared, size_t(1) << 50)) return;  // <-
    }
    CASE(rows_past_the_end) {
        cudaMemset2D(piece, 12, 0, 8, 2);  // <-
    }
    CASE(copy_past_a_symbol) {
        cudaMemcpyToSymbol(factors, x, bytes, 0, cudaMemcpyDeviceToDevice);  // <-
    }
    CASE(kernel_past_an_allocation) twice<<<1, 32>>>(x, piece + 1, n);
    CASE(kernel_after_free) {
        cudaFree(piece), twice<<<1, 32>>>(x, piece, n);
        piece = nullptr;
    }
    CASE(copy_after_free) {
        cudaFree(piece), cudaMemset(piece, 0, bytes);  // <-
        piece = nullptr;
    }
    CASE(double_free) {
        cudaFree(piece), cudaFree(piece);  // <-
        piece = nullptr;
    }
    CASE(host_touches_the_device) {
        printf("%f", x[1]);  // <-
    }
    CASE(host_pointer_to_a_kernel) twice<<<1, 32>>>(std::vector<float>(n).data(), y, n);
    CASE(ignored_refusal) {
        twice<<<n / 32, 32>>>(x, y, n);  // <-
    }
    CASE(refusal_and_exit) {
        twice<<<1, 2048>>>(x, y, n);  // <-
        CHECK(cudaGetLastError());
    }
    CASE(no_opt_in) {
        twice<<<1, 32, 50000>>>(x, y, n);  // <-
    }
    CASE(swapped_direction) {
        cudaMemcpy(std::vector<float>(n).data(), x, bytes, cudaMemcpyHostToDevice);  // <-
    }
    CASE(exits) {
        exit(0);  // <-
    }
    CASE(throws) {
        throw std::runtime_error("no such size");  // <-
    }
    CASE(asserts) {
        assert(n % 8 == 0);  // <-
    }
    CASE(divides_by_zero) {
        n = 8 / (n - 4);  // <-
    }
    CASE(two_streams) {
        twice<<<1, 32, 0, new_stream(0)>>>(x, piece, n);  // <-
        twice<<<1, 32, 0, new_stream(0)>>>(piece, y, n);  // <-
    }
    CASE(event_recorded_too_early) {
        cudaStream_t first = new_stream(), second = new_stream();
        cudaEvent_t done;
        cudaEventCreate(&done), cudaEventRecord(done, first);
        cudaMemsetAsync(piece, 0, bytes, first);  // <-
        cudaStreamWaitEvent(second, done);
        add<<<1, n, 0, second>>>(piece, 1);  // <-
    }
    CASE(freed_while_in_use) {
        twice<<<1, 32, 0, new_stream()>>>(x, piece, n);  // <-
        cudaFreeAsync(piece, 0), piece = nullptr;  // <-
    }
    CASE(managed_read_too_early) {
        cudaMallocManaged(&shared, bytes);
        twice<<<1, 32>>>(x, shared, n);  // <-
        printf("%f", shared[1]);  // <-
    }
    CASE(pinned_reused_too_early) {
        cudaMallocHost(&shared, bytes);
        cudaMemcpyAsync(piece, shared, bytes, cudaMemcpyHostToDevice);  // <-
        shared[0] = 1;  // <-
    }
    CASE(unwritten_through_a_copy) {
        cudaMemcpy(y, piece, bytes, cudaMemcpyDeviceToDevice);
        add<<<1, n>>>(y, 1);
        return;
    }
    CASE(managed_taken_for_zeros) {
        cudaMallocManaged(&shared, bytes);
        shared[0] = 0;
        add<<<1, n>>>(shared, 1);
        return (void)cudaMemcpy(y, shared, bytes, cudaMemcpyDefault);
    }

    // These are right.
    CASE(blocking_stream_after_the_default) cudaMemsetAsync(piece, 0, bytes), add<<<1, n, 0, new_stream(0)>>>(piece, 1);
    CASE(streams_on_two_halves) for (int half : {0, 2}) twice<<<1, 32, 0, new_stream()>>>(x + half, piece + half, 2);
    CASE(atomics_on_two_streams) {
        cudaMemset(piece, 0, bytes), cudaDeviceSynchronize();
        for (int turn : {0, 1}) add<<<1, n, 0, new_stream()>>>(piece, turn);
    }
    CASE(joined_by_an_event) {
        cudaStream_t first = new_stream(), second = new_stream();
        cudaEvent_t done;
        cudaMemsetAsync(piece, 0, bytes, first);
        cudaEventCreate(&done), cudaEventRecord(done, first), cudaStreamWaitEvent(second, done);
        add<<<1, n, 0, second>>>(piece, 1);
    }
    CASE(managed_beside_the_kernels_part) {
        cudaMallocManaged(&shared, 2 * bytes);
        twice<<<1, 32>>>(x, shared, n);
        shared[n] = 0;
        cudaDeviceSynchronize();
        cudaMemcpy(y, std::vector<float>(shared, shared + n).data(), bytes, cudaMemcpyHostToDevice);
        return (void)(cudaFree(shared), cudaFree(piece));
    }
    CASE(polls_until_ready) {
        cudaMallocHost(&shared, bytes);
        cudaMemcpyAsync(shared, x, bytes, cudaMemcpyDeviceToHost);
        while (cudaStreamQuery(0) == cudaErrorNotReady) {}
        shared[0] = 0, cudaFreeHost(shared);
    }
    CASE(falls_back) cudaFuncSetAttribute(twice, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20);
    CASE(from_another_thread) return std::thread([&] { twice<<<1, 32>>>(x, y, n), cudaFree(piece); }).join();
    CASE(catches) try { throw 1; } catch (int) {}
    CASE(keeps_state) {
        static int calls;
        static std::vector<int> seen;
        thread_local int mine;
        cudaFuncAttributes attributes;
        cudaFuncGetAttributes(&attributes, twice);
        assert(!calls++ && !mine++ && seen.empty() && attributes.maxDynamicSharedSizeBytes == 49152 && !cudaPeekAtLastError());
        seen.push_back(n);
        cudaFuncSetAttribute(twice, cudaFuncAttributeMaxDynamicSharedMemorySize, 50000);
        counted<<<1, n>>>(x, y);
        return (void)cudaFree(piece);
    }
    CASE(leaks) piece = nullptr;

    CASE(loops) for (volatile bool turning = true; turning;) {}
    CASE(captures) {
        cudaGraph_t graph;
        cudaGraphCreate(&graph, 0);
    }
    cudaDeviceSynchronize();
    twice<<<1, 32>>>(x, y, n);
    cudaFree(piece);
}
