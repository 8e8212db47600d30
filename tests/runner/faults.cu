// One kernel, so one compile: `fault` chooses what goes wrong in y = x + 1.
enum Fault {
    NONE, NO_GUARD, NO_GUARD_AND_WRONG_PAST_40, SHORT_TILE, RACE_BETWEEN_BLOCKS, RARE, ENDLESS, STOPS_AT_40,
    FLOOR_OF_ZERO
};

__global__ void increment(const int* x, int* y, int n, int fault) {
    __shared__ int tile[100];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) {
        if (fault == NO_GUARD || fault == NO_GUARD_AND_WRONG_PAST_40) y[i] = 0;
        return;
    }
    if (fault == STOPS_AT_40 && i >= 40) return;
    int value = x[i] + 1;
    if (fault == SHORT_TILE) {
        tile[i] = value;
        value = tile[i];
    }
    if (fault == NO_GUARD_AND_WRONG_PAST_40 && i >= 40) value += 1;
    if (fault == RARE && n % 256 > 70 && n % 256 < 110) value += 1;
    if (fault == FLOOR_OF_ZERO && n > 1 << 20 && i == 0) {
        int most = 0;
        for (int j = 0; j < 256; j++) most = max(most, x[j] + 1);
        if (most == 0) value += 1;
    }
    y[i] = value;
    while (fault == ENDLESS && i == 2) {}
    if (fault == RACE_BETWEEN_BLOCKS && blockIdx.x > 0) tile[threadIdx.x] = y[0];
}
