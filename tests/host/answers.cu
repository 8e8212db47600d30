// Prints what the CUDA runtime answers, a line for each question. answers.txt is its output on a GPU.
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

#define ASK(...) say(#__VA_ARGS__, (__VA_ARGS__))
#define LAUNCH(...) __VA_ARGS__, say(#__VA_ARGS__, cudaGetLastError())
#define SHOW(...) printf("%s = %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))

static void say(const char* question, cudaError_t answer) {
    const cudaError_t last = cudaGetLastError();
    printf("%s -> %s%s\n", question, cudaGetErrorName(answer), answer && last ? ", kept as the last error" : "");
}

__constant__ int table[4];
__device__ int counter = 7;
__global__ void nothing() {}
__global__ void __launch_bounds__(64) bounded() {}
__global__ void add_table(int* z) { z[threadIdx.x] += table[threadIdx.x] + counter; }
__global__ void with_tile(int* z) {
    __shared__ int tile[256];
    tile[threadIdx.x] = threadIdx.x;
    __syncthreads();
    if (z) *z = tile[255 - threadIdx.x];
}
static void not_a_kernel() {}

static int *device, *other, *pinned, *managed, host[64], more[64];

static void allocation() {
    void* p = host;
    size_t pitch = 1, left, total;
    ASK(cudaMalloc(&p, 0)); SHOW(p == nullptr);
    ASK(cudaMalloc((void**)nullptr, 4));
    ASK(cudaMalloc(&p, size_t(1) << 50));
    ASK(cudaMalloc(&p, 1)); SHOW(uintptr_t(p) % 256);
    ASK(cudaFree((char*)p + 1));
    ASK(cudaFreeHost(p));
    ASK(cudaFree(p));
    ASK(cudaFree(p));
    ASK(cudaFree(nullptr));
    ASK(cudaFree(host));
    ASK(cudaFreeHost(host));
    ASK(cudaFreeHost(nullptr));
    ASK(cudaMallocManaged(&p, 0));
    ASK(cudaMallocHost(&p, 0)); SHOW(p == nullptr);
    ASK(cudaMallocHost(&p, 8));
    ASK(cudaFree(p));
    ASK(cudaFreeHost(p));
    ASK(cudaMallocManaged(&p, 8));
    ASK(cudaFreeHost(p));
    ASK(cudaFree(p));
    ASK(cudaMallocPitch(&p, &pitch, 513, 3)); SHOW(pitch);
    ASK(cudaFree(p));
    ASK(cudaMallocPitch(&p, &pitch, 4, 0)); SHOW(p == nullptr);
    ASK(cudaMallocAsync(&p, 16, 0));
    ASK(cudaFreeAsync(p, 0));
    ASK(cudaMallocAsync(&p, 16, 0));
    ASK(cudaFree(p));
    ASK(cudaMalloc(&p, 16));
    ASK(cudaFreeAsync(p, 0));
    ASK(cudaMemGetInfo(&left, &total)); SHOW(0 < left && left <= total);
    for (int* each : {device, pinned, managed, host + 0}) {
        cudaPointerAttributes a;
        ASK(cudaPointerGetAttributes(&a, each + 1));
        SHOW(a.type), SHOW(a.device), SHOW(a.devicePointer == each + 1), SHOW(a.hostPointer == each + 1);
    }
    ASK(cudaHostGetDevicePointer(&p, pinned, 0)); SHOW(p == pinned);
    ASK(cudaHostGetDevicePointer(&p, host, 0));
    ASK(cudaHostRegister(more, sizeof more, 0));
    ASK(cudaHostUnregister(more));
}

static void copies() {
    const char* names[] = {"host", "pinned", "managed", "device"};
    int* sides[] = {host, pinned, managed, device};
    for (int to = 0; to < 4; ++to)
        for (int from = 0; from < 4; ++from) {
            printf("to %s from %s, by kind:", names[to], names[from]);
            for (int kind = 0; kind < 5; ++kind) printf(" %d", cudaMemcpy(sides[to], sides[from] + 8, 8, cudaMemcpyKind(kind)));
            puts(""), cudaGetLastError();
        }
    ASK(cudaMemcpy(device, host, 8, cudaMemcpyKind(7)));
    ASK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(nullptr, host, 8, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(device, nullptr, 8, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(device + 60, host, 20, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(host, device + 60, 20, cudaMemcpyDeviceToHost));
    ASK(cudaMemcpyAsync(other + 60, device, 20, cudaMemcpyDeviceToDevice));
    ASK(cudaMemset(device + 60, 0, 20));
    ASK(cudaMemset(host, 0, 8));
    ASK(cudaMemset(nullptr, 0, 8));
    ASK(cudaMemset(nullptr, 0, 0));
    ASK(cudaMemset(pinned, 0x102, 8)); SHOW(pinned[1]);
    for (int i = 0; i < 64; ++i) host[i] = i;
    ASK(cudaMemset(device, 0, 256));
    ASK(cudaMemcpy2D(device, 32, host + 1, 16, 8, 3, cudaMemcpyHostToDevice));
    ASK(cudaMemset2D(device + 1, 32, 1, 1, 2));
    ASK(cudaMemcpy(more, device, 256, cudaMemcpyDeviceToHost));
    SHOW(more[0]), SHOW(more[1]), SHOW(more[2]), SHOW(more[9]), SHOW(more[16]), SHOW(more[17]);
    ASK(cudaMemcpy2D(device, 4, host, 16, 8, 3, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy2D(device, 4, host, 16, 8, 1, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy2D(device, 128, host, 16, 8, 3, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy2D(device, 32, host, 16, 8, 0, cudaMemcpyHostToDevice));
    ASK(cudaMemset2D(device, 4, 0, 8, 3));
    ASK(cudaMemset2D(device, 4, 0, 8, 1));
    ASK(cudaMemset2D(device, 128, 0, 8, 3));
}

static void symbols() {
    size_t size;
    void* address;
    ASK(cudaMemcpyToSymbol(table, host, 16));
    ASK(cudaMemcpyToSymbol(table, host + 20, 4, 12));
    ASK(cudaMemcpyToSymbol(table, host, 20));
    ASK(cudaMemcpyToSymbol(table, host, 8, 12));
    ASK(cudaMemcpyToSymbol(table, host, 4, 0, cudaMemcpyDeviceToHost));
    ASK(cudaMemcpyToSymbol("table", host, 4));
    ASK(cudaMemcpyToSymbol(host, host, 4));
    ASK(cudaMemcpyFromSymbol(more, counter, 4)); SHOW(more[0]);
    ASK(cudaMemcpyFromSymbol(more, counter, 8));
    ASK(cudaMemcpyFromSymbol(more, counter, 4, 0, cudaMemcpyHostToDevice));
    ASK(cudaGetSymbolSize(&size, table)); SHOW(size);
    ASK(cudaGetSymbolAddress(&address, counter));
    ASK(cudaMemset(address, 0, 4));
    ASK(cudaFree(address));
    memset(managed, 0, 16);
    LAUNCH(add_table<<<1, 4>>>(managed));
    ASK(cudaDeviceSynchronize()); SHOW(managed[2]), SHOW(managed[3]);
}

static void launches() {
    LAUNCH(nothing<<<0, 1>>>());
    LAUNCH(nothing<<<1, 0>>>());
    LAUNCH(nothing<<<1, 1025>>>());
    LAUNCH(nothing<<<1, dim3(33, 32)>>>());
    LAUNCH(nothing<<<1, dim3(1, 1, 65)>>>());
    LAUNCH(nothing<<<dim3(1, 65536), 1>>>());
    LAUNCH(nothing<<<1u << 31, 1>>>());
    LAUNCH(bounded<<<1, 65>>>());
    LAUNCH(nothing<<<1, 1, 49152>>>());
    LAUNCH(nothing<<<1, 1, 49153>>>());
    LAUNCH(with_tile<<<1, 256, 48129>>>(nullptr));
    ASK(cudaFuncSetAttribute(with_tile, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    ASK(cudaFuncSetAttribute(with_tile, cudaFuncAttributeMaxDynamicSharedMemorySize, -1));
    ASK(cudaFuncSetAttribute(with_tile, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    LAUNCH(with_tile<<<1, 256, 60000>>>(nullptr));
    LAUNCH(with_tile<<<1, 256, 60001>>>(nullptr));
    ASK(cudaFuncSetAttribute(with_tile, cudaFuncAttributeMaxDynamicSharedMemorySize, 100));
    LAUNCH(with_tile<<<1, 256, 101>>>(nullptr));
    ASK(cudaFuncSetAttribute(with_tile, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    ASK(cudaLaunchKernel((void*)nothing, 1, 1, nullptr, 0, 0));
    ASK(cudaLaunchKernel((void*)not_a_kernel, 1, 1, nullptr, 0, 0));
    ASK(cudaLaunchKernel((void*)nullptr, 1, 1, nullptr, 0, 0));
    cudaFuncAttributes a;
    ASK(cudaFuncGetAttributes(&a, (void*)not_a_kernel));
    ASK(cudaFuncGetAttributes(&a, with_tile)); SHOW(a.sharedSizeBytes), SHOW(a.maxDynamicSharedSizeBytes), SHOW(a.preferredShmemCarveout);
    ASK(cudaFuncGetAttributes(&a, bounded)); SHOW(a.maxThreadsPerBlock), SHOW(a.maxDynamicSharedSizeBytes);
    int blocks, threads;
    for (int each : {1, 64, 65, 96, 256, 700, 1024, 1025}) {
        ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, each, 0)); SHOW(blocks);
    }
    ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 0, 0));
    ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 32, 60000)); SHOW(blocks);
    ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, 128, 0)); SHOW(blocks);
    int room;
    cudaDeviceGetAttribute(&room, cudaDevAttrMaxSharedMemoryPerMultiprocessor, 0);
    for (int bytes : {room / 8 - 1024, room / 8 - 1023}) {
        ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 32, bytes)); SHOW(blocks);
    }
    ASK(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, bounded)); SHOW(threads);
}

static void streams() {
    cudaStream_t stream;
    cudaEvent_t start, end, untimed;
    unsigned flags;
    int low, high;
    float time;
    ASK(cudaStreamCreateWithFlags(&stream, 8));
    ASK(cudaDeviceGetStreamPriorityRange(&low, &high)); SHOW(low), SHOW(high);
    ASK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -100));
    ASK(cudaStreamGetFlags(stream, &flags)); SHOW(flags);
    ASK(cudaStreamGetPriority(stream, &low)); SHOW(low);
    ASK(cudaStreamQuery(stream));
    ASK(cudaEventCreate(&start));
    ASK(cudaEventCreate(&end));
    ASK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    ASK(cudaEventQuery(start));
    ASK(cudaEventSynchronize(start));
    ASK(cudaStreamWaitEvent(stream, start));
    ASK(cudaEventElapsedTime(&time, start, end));
    for (cudaEvent_t each : {start, end, untimed}) ASK(cudaEventRecord(each, stream));
    ASK(cudaLaunchHostFunc(stream, [](void* flags) { *(unsigned*)flags = 5; }, &flags));
    ASK(cudaStreamSynchronize(stream)); SHOW(flags);
    ASK(cudaEventElapsedTime(&time, start, end)); SHOW(time >= 0);
    ASK(cudaEventElapsedTime(&time, start, untimed));
    ASK(cudaEventRecord(nullptr, stream));
    ASK(cudaEventDestroy(start));
    ASK(cudaStreamDestroy(stream));
    ASK(cudaStreamDestroy(nullptr));
    ASK(cudaStreamSynchronize(cudaStreamPerThread));
}

static void devices() {
    cudaDeviceProp p;
    size_t limit;
    int value;
    ASK(cudaSetDevice(99));
    ASK(cudaSetDevice(-1));
    ASK(cudaGetDevice(&value)); SHOW(value);
    ASK(cudaGetDeviceProperties(&p, 99));
    ASK(cudaGetDeviceProperties(&p, 0));
    SHOW(p.warpSize), SHOW(p.maxThreadsPerBlock), SHOW(p.maxThreadsDim[2]), SHOW(p.maxGridSize[0]), SHOW(p.maxGridSize[1]);
    SHOW(p.sharedMemPerBlock), SHOW(p.totalConstMem), SHOW(p.regsPerBlock), SHOW(p.reservedSharedMemPerBlock), SHOW(p.managedMemory);
    ASK(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0)); SHOW(value == p.multiProcessorCount);
    ASK(cudaDeviceGetAttribute(&value, cudaDeviceAttr(999), 0));
    ASK(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize)); SHOW(limit);
    cudaSetDevice(99);
    nothing<<<1, 1>>>();
    SHOW(cudaDeviceSynchronize()), SHOW(cudaPeekAtLastError()), SHOW(cudaGetLastError()), SHOW(cudaGetLastError());
    puts(cudaGetErrorString(cudaErrorInvalidValue));
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    cudaMalloc(&device, 256), cudaMalloc(&other, 256), cudaMallocHost(&pinned, 256), cudaMallocManaged(&managed, 256);
    allocation(), copies(), symbols(), launches(), streams(), devices();
}
