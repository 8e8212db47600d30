#include "../../../cases/saxpy/saxpy.cu"

void launch_saxpy(int n, float a, const float* x, const float* y, float* z) {
    saxpy<<<(n + 255) / 256, 256>>>(n, a, x, y, z);
}
