#pragma once
#ifdef __HARNESS_REAL_PYBIND
#include_next <torch/python.h>
#else
#include "../../bindings.h"
#endif
