#pragma once
#ifdef __HARNESS_REAL_PYBIND
#include_next <pybind11/pybind11.h>
#else
#include "../../bindings.h"
#endif
