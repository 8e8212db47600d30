// The length of a vector that lies on the host, by Thrust.
#include <thrust/device_vector.h>
#include <thrust/transform_reduce.h>

#include <cmath>

struct Square {
    __host__ __device__ float operator()(float value) const { return value * value; }
};

float euclidean_norm(const float* x, int n) {
    const thrust::device_vector<float> values(x, x + n);
    return std::sqrt(thrust::transform_reduce(values.begin(), values.end(), Square(), 0.0f, thrust::plus<float>()));
}
