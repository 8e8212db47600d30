// Two headers that include each other.
#ifndef LIMITS_CUH
#define LIMITS_CUH
#include "shapes.cuh"
constexpr int TAPS = 3;
#endif
