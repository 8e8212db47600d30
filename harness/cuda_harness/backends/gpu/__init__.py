"""Kernels on a real GPU, through PyCUDA. Only a worker process may import this."""

from cuda_harness.backends.gpu.backend import GpuBackend, SanitizerBackend
from cuda_harness.backends.gpu.device import Device
from cuda_harness.backends.gpu.plain import PlainMachine

__all__ = ["Device", "GpuBackend", "PlainMachine", "SanitizerBackend"]
