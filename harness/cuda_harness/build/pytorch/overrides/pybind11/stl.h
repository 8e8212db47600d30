#pragma once
#ifdef __HARNESS_REAL_PYBIND
#include_next <pybind11/stl.h>
#else
#include "../../bindings.h"
#endif
