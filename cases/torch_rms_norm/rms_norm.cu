// RMS normalisation of the last axis, as a PyTorch extension. One warp takes a row.
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

template <typename scalar_t>
__global__ void rms_norm_kernel(const scalar_t* x, const scalar_t* weight, scalar_t* y, int64_t cols, float eps) {
    x += blockIdx.x * cols;
    y += blockIdx.x * cols;
    float squares = 0;
    for (int64_t col = threadIdx.x; col < cols; col += warpSize) squares += float(x[col]) * float(x[col]);
    for (int distance = warpSize / 2; distance; distance /= 2) squares += __shfl_xor_sync(~0u, squares, distance);
    const float scale = rsqrtf(squares / cols + eps);
    for (int64_t col = threadIdx.x; col < cols; col += warpSize) y[col] = float(x[col]) * scale * float(weight[col]);
}

torch::Tensor rms_norm_cuda(const torch::Tensor& x, const torch::Tensor& weight, double eps) {
    TORCH_CHECK(x.is_cuda() && weight.is_cuda(), "the tensors must be on a GPU");
    TORCH_CHECK(weight.numel() == x.size(-1), "there must be one weight for each column");
    const at::cuda::CUDAGuard guard(x.device());
    const auto dense = x.contiguous(), weights = weight.contiguous();
    auto y = torch::empty_like(dense);
    if (!y.numel()) return y;

    const int64_t cols = x.size(-1), rows = x.numel() / cols;
    AT_DISPATCH_REDUCED_FLOATING_TYPES(x.scalar_type(), "rms_norm", [&] {
        rms_norm_kernel<<<rows, 32, 0, at::cuda::getCurrentCUDAStream()>>>(
            dense.data_ptr<scalar_t>(), weights.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), cols, eps);
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
    m.def("rms_norm", &rms_norm_cuda, py::arg("x"), py::arg("weight"), py::arg("eps") = 1e-6);
}
