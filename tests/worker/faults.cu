// z[i] = i, unless n is 3.
__global__ void crashes(float* z, int n) {
    // Untagged and far from null, so no check of ours stands in its way.
    if (n == 3) *reinterpret_cast<volatile float*>(0x7000000000) = 1;
    z[threadIdx.x] = threadIdx.x;
}

// For four seconds or so: longer than the tests' timeout, and no harm if nobody stops it.
__global__ void hangs(float* z, int n) {
    for (long long start = clock64(); n == 3 && clock64() - start < 8000000000;) {}
    z[threadIdx.x] = threadIdx.x;
}

__global__ void works(float* z, int n) { z[threadIdx.x] = threadIdx.x; }
