// C = A * B for column-major matrices, as MATLAB stores them, through shared tiles.
constexpr int TILE = 16;

struct Matrix {
    int width, height;
    float* elements;

    __device__ bool has(int row, int col) const { return row < height && col < width; }
    __device__ float at_or_zero(int row, int col) const { return has(row, col) ? elements[col * height + row] : 0.0f; }
};

__global__ void matmul(Matrix A, Matrix B, Matrix C) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    const int x = threadIdx.x, y = threadIdx.y;
    const int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;

    float sum = 0.0f;
    for (int first = 0; first < A.width; first += TILE) {
        left[y][x] = A.at_or_zero(row, first + x);
        right[y][x] = B.at_or_zero(first + y, col);
        __syncthreads();
        for (int k = 0; k < TILE; ++k) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
#ifdef REPAIRED
    if (!C.has(row, col)) return;
#endif
    C.elements[col * C.height + row] = sum;
}
