// Running totals by one of CUB's device-wide algorithms, on the caller's stream.
#include <cub/device/device_scan.cuh>

cudaError_t running_total(const int* x, int* total, int n, cudaStream_t stream) {
    void* workspace = nullptr;
    size_t bytes = 0;
    cub::DeviceScan::InclusiveSum(workspace, bytes, x, total, n, stream);
    cudaMallocAsync(&workspace, bytes, stream);
    cub::DeviceScan::InclusiveSum(workspace, bytes, x, total, n, stream);
    return cudaFreeAsync(workspace, stream);
}
