#pragma once

// x is 1 to 256, and z is the output. Nothing has written z or spare.
#define KERNEL(name) __global__ void name(const int* x, int* z, int* zeros, int* spare)
#define TID int(threadIdx.x)
#define BID int(blockIdx.x)
#define GID (BID * int(blockDim.x) + TID)
#define LANE (TID % 32)
#define ALL 0xffffffffu
