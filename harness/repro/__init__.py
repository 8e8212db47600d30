"""One example as a CUDA program that needs nothing but nvcc."""

from harness.repro.export import export

__all__ = ["export"]
