"""Runs and checks kernels without a GPU, by translating their PTX to C."""

from cuda_harness.backends.cpu.far import FarMachine
from cuda_harness.backends.cpu.machine import CpuMachine

__all__ = ["CpuMachine", "FarMachine"]
