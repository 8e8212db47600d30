#include <cassert>

__global__ void copy(const float* x, float* z, int n, bool allocates, bool asserts, bool overruns, bool wrong) {
    if (allocates) free(malloc(4));
    assert(!asserts);
    for (int i = 0; i < n + overruns; ++i) z[i] = x[i % n] + wrong;
}
