"""Kernels on a real GPU, through PyCUDA. Only a worker process may import this."""

from cuda_harness.backends.gpu.backend import GpuBackend, SanitizerBackend
from cuda_harness.backends.gpu.gpu import Gpu
from cuda_harness.backends.gpu.plain import PlainMachine

__all__ = ["Gpu", "GpuBackend", "PlainMachine", "SanitizerBackend"]
