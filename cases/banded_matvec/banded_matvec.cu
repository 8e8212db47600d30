// y = A * x for the nine-band matrix of a finite-element problem on an m x m mesh.
// Each band is named for the neighbour that it weighs, and is zero where that lies outside x.

__device__ float neighbour(const float* x, int at, int n) {
#ifndef STRAY_READS
    if (at < 0 || at >= n) return 0.0f;
#endif
    return x[at];
}

__global__ void banded_matvec(const float* south_west, const float* south, const float* south_east,
                              const float* west, const float* centre, const float* east,
                              const float* north_west, const float* north, const float* north_east,
                              const float* x, float* y, int m) {
    const int n = m * m;
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
#ifndef NO_GUARD
    if (i >= n) return;
#endif
    const float* bands[] = {south_west, south, south_east, west, centre, east, north_west, north, north_east};
    float sum = 0.0f;
    for (int band = 0; band < 9; ++band) {
        const int offset = (band / 3 - 1) * m + band % 3 - 1;
        sum += bands[band][i] * neighbour(x, i + offset, n);
    }
    y[i] = sum;
}
