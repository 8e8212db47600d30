"""One example as a CUDA program that needs nothing but nvcc."""

from cuda_harness.repro.export import export

__all__ = ["export"]
