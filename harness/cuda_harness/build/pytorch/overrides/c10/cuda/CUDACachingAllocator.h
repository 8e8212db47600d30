// What extensions use of PyTorch's allocator. Its own header has dozens of virtual functions that change with each release.
#pragma once
#include <c10/core/Allocator.h>
#include <c10/cuda/CUDAGraphsC10Utils.h>
#include <c10/cuda/CUDAStream.h>

namespace c10::cuda::CUDACachingAllocator {

void* raw_alloc_with_stream(size_t nbytes, cudaStream_t stream);
void raw_delete(void* pointer);
void recordStream(const DataPtr& data, CUDAStream stream);
inline void* raw_alloc(size_t nbytes) { return raw_alloc_with_stream(nbytes, getCurrentCUDAStream()); }
inline void emptyCache() {}

struct CUDAAllocator : Allocator {
    void* raw_alloc(size_t nbytes) { return CUDACachingAllocator::raw_alloc(nbytes); }
    void raw_delete(void* pointer) { CUDACachingAllocator::raw_delete(pointer); }
    void recordStream(const DataPtr& data, CUDAStream stream) { CUDACachingAllocator::recordStream(data, stream); }
};

CUDAAllocator* get();

}  // namespace c10::cuda::CUDACachingAllocator
