// C = A * B for square matrices whose cells are polynomials of p coefficients, modulo x^p.
// One thread takes one cell. A matrix's width counts coefficients, so it is p times its cells.
struct Matrix {
    int width, height;
    float* elements;
};

__global__ void polynomial_matmul(Matrix A, Matrix B, Matrix C, int p) {
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
#ifdef REPAIRED
    if (row >= C.height || col >= C.width / p) return;
#endif
    for (int power = 0; power < p; ++power) {
        float sum = 0.0f;
        for (int k = 0; k < B.height; ++k)
            for (int i = 0; i <= power; ++i)
                sum += A.elements[row * A.width + k * p + i] * B.elements[k * B.width + col * p + power - i];
        C.elements[row * C.width + col * p + power] = sum;
    }
}
