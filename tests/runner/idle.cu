// Each takes a step of gradient descent, whose weight decay lies within the tolerance.
#define STEP(...)                                     \
    const int i = blockIdx.x * blockDim.x + threadIdx.x; \
    if (i < n) w[i] -= 1e-3f * (g[i] __VA_ARGS__)

__global__ void right(float* w, const float* g, const float* mask, float decay, int n) { STEP(+decay * mask[i] * w[i]); }
__global__ void no_decay(float* w, const float* g, const float* mask, float decay, int n) { STEP(+0.01f * mask[i] * w[i]); }
__global__ void no_mask(float* w, const float* g, const float* mask, float decay, int n) { STEP(+decay * w[i]); }

__global__ void only_when_large(float* w, const float* g, const float* mask, float decay, int n) {
    STEP(+(n > 500 ? decay : 0.01f) * mask[i] * w[i]);
}

__global__ void only_on_rare_data(float* w, const float* g, const float* mask, float decay, int n) {
    STEP(+(mask[i] == 0.25f ? decay : 0.01f) * mask[i] * w[i]);
}

__global__ void read_and_dropped(float* w, const float* g, const float* mask, float decay, int n) {
    float term = decay * mask[0];
    term = 0;
    STEP(+term);
}

__global__ void unnamed(float* w, const float* g, const float*, float, int n) { STEP(); }
__global__ void marked(float* w, const float* g, [[maybe_unused]] const float* mask, float decay __attribute__((unused)), int n) { STEP(); }

#define IGNORE(x) (void)(x)
__global__ void silenced(float* w, const float* g, const float* unused_mask, float decay, int n) {
    IGNORE(decay);
    STEP();
}

void host_drops_it(float* w, const float* g, const float* mask, float decay, int n) {
    right<<<(n + 63) / 64, 64>>>(w, g, mask, 0.01f, n);
}
