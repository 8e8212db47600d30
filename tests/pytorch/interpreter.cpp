// It needs the real pybind11.
#include <torch/extension.h>

py::dict describe(const torch::Tensor& x) { return py::dict(py::arg("length") = x.numel()); }

torch::Tensor negated(const torch::Tensor& x) { return -x; }
