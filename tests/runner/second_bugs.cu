// z = 2 * x and y = x. Each bit of `bugs` adds a fault.
enum { STRAY_Y = 1, STRAY_Z = 2, UNUSED_READ = 4, WRONG_Z = 8, HALO = 16, NO_TAIL = 32, RACE = 64, OTHER_RACE = 128, SHIFTED = 256, UNSET = 512, WRONG_Y = 1024, STRAY_BOTH = 2048 };

__global__ void twice(const float* x, float* y, float* z, int n, int bugs) {
    __shared__ int first, second;
    int i = threadIdx.x;
    if (bugs & STRAY_Y && i == n) y[i] = 0;
    if (bugs & STRAY_Z && i == n) z[i] = 0;
    if (bugs & RACE) first = i;
    if (bugs & OTHER_RACE) second = i;
    if (bugs & STRAY_BOTH && i >= n) (i % 2 ? y : z)[i] = 0;
    if (i >= n) return;
    float unused = bugs & UNUSED_READ ? x[i + n] : 0;
    y[i] = bugs & WRONG_Y ? 7 : x[i];
    float value = (bugs & WRONG_Z ? 3 : 2) * x[i];
    if ((bugs & HALO && i == 0) || bugs & SHIFTED) value += 1 + x[i - n];
    if (bugs & UNSET) value += first;
    if (!(bugs & NO_TAIL) || i < n - 1) z[i] = value;
}
