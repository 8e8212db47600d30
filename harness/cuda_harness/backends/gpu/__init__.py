"""Kernels on a real GPU, through PyCUDA. Only a worker process may import this."""

from cuda_harness.backends.gpu.backend import CheckedBuilds, GpuBackend, SanitizerBackend
from cuda_harness.backends.gpu.gpu import Gpu
from cuda_harness.backends.gpu.plain import PlainMachine

__all__ = ["CheckedBuilds", "Gpu", "GpuBackend", "PlainMachine", "SanitizerBackend"]
