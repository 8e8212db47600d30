/* The calls that nvcc writes around a launch, which are too many and too plain to send to Python. */
#include <stddef.h>

#include "loader.h"

typedef struct { unsigned x, y, z; } Dim3;
typedef struct { Dim3 grid, block; size_t shared; void *stream; } Configuration;

/* A launch's arguments may launch too. */
static __thread Configuration pushed[16];
static __thread unsigned depth;
static uint64_t units;

uint64_t __cudaRegisterFatBinary(void) { return ++units; }
void __cudaRegisterFatBinaryEnd(void) {}
void __cudaUnregisterFatBinary(void) {}
char __cudaInitModule(void) { return 1; }

int __cudaGetKernel(const void **kernel, const void *function) { return *kernel = function, 0; }

unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared, void *stream) {
    pushed[depth++ % 16] = (Configuration){grid, block, shared, stream};
    return 0;
}

int __cudaPopCallConfiguration(Dim3 *grid, Dim3 *block, size_t *shared, void **stream) {
    const Configuration *last = &pushed[--depth % 16];
    *grid = last->grid, *block = last->block, *shared = last->shared, *stream = last->stream;
    return 0;
}
