// Host functions of many shapes.
#include <string>
#include <utility>
#include <vector>

enum class Sign { PLUS, MINUS };
struct Affine { float scale, shift; };

template <class T> __global__ void affine(const T* x, T* y, int n, T scale, T shift) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = scale * x[i] + shift;
}

namespace ops {
template <class T> void scale(const T* x, T* y, size_t n, T factor = 2) { affine<T><<<1, 32>>>(x, y, n, factor, 0); }
}

static void overloaded(const float* x, float* y, int n) { ops::scale(x, y, n, 2.f); }
static void overloaded(const int* x, int* y, int n) { ops::scale(x, y, n, 3); }

void by_value(const float* x, float* y, unsigned char n, Affine how, Sign sign, const float* unused) {
    float factor = sign == Sign::MINUS && !unused ? -how.scale : how.scale;
    int count = n;
    void* arguments[] = {&x, &y, &count, &factor, &how.shift};
    cudaLaunchKernel((void*)affine<float>, 1, 32, arguments, 0, 0);
}

void on_a_stream(const float* x, float* y, int n, cudaStream_t stream, bool forgets) {
    affine<<<1, 32, 0, forgets ? 0 : stream>>>(x, y, n, 2.f, 0.f);
}

std::vector<float> download(const float* x, int n) {
    std::vector<float> values(n);
    cudaMemcpy(values.data(), x, n * sizeof(float), cudaMemcpyDeviceToHost);
    return values;
}

std::pair<float, int> largest(const float* x, int n) {
    int at = 0;
    for (int i = 1; i < n; ++i) at = x[i] > x[at] ? i : at;
    return {x[at], at};
}

void fill_host(float* y, int n, int& count) {
    for (count = 0; count < n; ++count) y[count] = 1;
}

cudaError_t gives_up() { return cudaErrorNotSupported; }
void takes_a_string(std::string) {}
void elsewhere();
void needs_another_file() { elsewhere(); }
