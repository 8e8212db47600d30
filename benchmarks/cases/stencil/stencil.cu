// The mean of each cell and its four neighbours, with the edges clamped.
__global__ void stencil(const float* in, float* out, int n) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n) return;
    const int left = max(x - 1, 0), right = min(x + 1, n - 1), up = max(y - 1, 0), down = min(y + 1, n - 1);
    out[y * n + x] = 0.2f * (in[y * n + x] + in[y * n + left] + in[y * n + right] + in[up * n + x] + in[down * n + x]);
}
