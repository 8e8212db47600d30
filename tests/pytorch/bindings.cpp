#include <torch/extension.h>

using torch::Tensor;

Tensor scale_cuda(const Tensor& x, double factor);

enum class Mode { FAST };

// It needs more of PyTorch's headers than most.
Tensor padded(Tensor x) { return torch::nn::functional::pad(x, torch::nn::functional::PadFuncOptions({0, 1})).slice(1, 1); }

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
    m.doc() = "For the tests";
    py::enum_<Mode>(m, "Mode").value("FAST", Mode::FAST);
    m.def("scale", &scale_cuda, "Scales x", py::arg("x"), py::arg("factor") = 2.0, py::call_guard<py::gil_scoped_release>());
    m.def("total", [](Tensor x) { return x.sum().item<double>(); });
    m.def("total", [](double first, Tensor x) { return first + x.sum().item<double>(); });
    m.def("mix", [](at::TensorList terms, std::optional<Tensor> bias, at::IntArrayRef shape, at::ScalarType dtype, const std::string& how) {
        const Tensor result = how == "add" ? terms[0] + terms[1] : terms[0] * terms[1];
        return std::vector<Tensor>{(bias ? result + *bias : result).reshape(shape).to(dtype)};
    });
    m.def("add_on_the_cpu", [](Tensor& x, uint8_t amount) { x.add_(amount); });
}

TORCH_LIBRARY(tested, m) {
    m.def("times(Tensor x, float factor=2) -> Tensor");
    m.def("add_(Tensor(a!) x, Tensor? other, int[] amounts) -> ()");
}

TORCH_LIBRARY_IMPL(tested, CUDA, m) {
    m.impl("times", scale_cuda);
    m.impl("add_", [](Tensor& x, const std::optional<Tensor>& other, at::IntArrayRef amounts) { x.add_(amounts[1]).add_(other.value_or(x)); });
}
