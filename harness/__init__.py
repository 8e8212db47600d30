"""Find the sizes at which a CUDA kernel is wrong."""
