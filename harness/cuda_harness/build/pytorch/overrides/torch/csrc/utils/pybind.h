#pragma once
#ifdef __HARNESS_REAL_PYBIND
#include_next <torch/csrc/utils/pybind.h>
#else
#include "../../../../bindings.h"
#endif
