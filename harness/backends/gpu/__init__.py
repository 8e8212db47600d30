"""Kernels on a real GPU, through PyCUDA. Only a worker process may import this."""

from harness.backends.gpu.backend import GpuBackend, SanitizerBackend
from harness.backends.gpu.device import Device
from harness.backends.gpu.plain import PlainMachine

__all__ = ["Device", "GpuBackend", "PlainMachine", "SanitizerBackend"]
