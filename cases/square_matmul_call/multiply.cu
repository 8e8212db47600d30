// The host code of the report: it takes matrices on the host, and leaves the product there.
#include "../square_matmul/square_matmul.cu"

void multiply(const int* A, const int* B, int* C, int width) {
    const size_t bytes = sizeof(int) * width * width;
    int *left, *right, *product;
    cudaMalloc(&left, bytes);
    cudaMalloc(&right, bytes);
    cudaMalloc(&product, bytes);
    cudaMemcpy(left, A, bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(right, B, bytes, cudaMemcpyHostToDevice);
#ifdef REPAIRED
    const unsigned tiles = (width + 15) / 16;
    square_matmul<<<dim3(tiles, tiles), dim3(16, 16)>>>(left, right, product, width);
#else
    square_matmul<<<1, 4>>>(left, right, product, width);
#endif
    cudaMemcpy(C, product, bytes, cudaMemcpyDeviceToHost);
    cudaFree(left);
    cudaFree(right);
    cudaFree(product);
}
