// PyTorch's own takes as long again to compile, for layers, optimisers and data loaders that few extensions use.
#pragma once
#ifdef __HARNESS_ALL_OF_PYTORCH
#include_next <torch/all.h>
#else
#include <torch/cuda.h>
#include <torch/types.h>
#include <torch/version.h>

#include <iostream>
#endif
