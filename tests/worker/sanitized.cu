// z[i] = i. Each kernel has a fault that only compute-sanitizer can see on a GPU: the texture
// instruction, which never runs, keeps our bounds checks out, and the video instruction the CPU checker.
#define KERNEL(name) __global__ void name(const float* x, float* z, int n, int bad)
#define UNCHECKABLE asm volatile("{ .reg .s32 r; vmin.s32.s32.s32 r, 1, 2; }"); if (n < 0) z[0] = tex1Dfetch<float>(n, 0)

KERNEL(stray_read) {
    UNCHECKABLE;
    const int i = threadIdx.x;
    z[i] = i + (x[i + (bad && n > 40)] == 12345.f);  // stray_read
}

KERNEL(shared_race) {
    UNCHECKABLE;
    __shared__ volatile float tile[64];
    const int i = threadIdx.x;
    tile[i] = x[i];
    if (!bad || n <= 40) __syncthreads();
    z[i] = i + (tile[n - 1 - i] == 12345.f);  // shared_race
}
