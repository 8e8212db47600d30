"""Runs a user's C++ host code. Unless it is as it ships, our stand-in for the CUDA runtime answers it."""

from cuda_harness.host.library import Library
from cuda_harness.host.process import Process
from cuda_harness.host.program import ProgramRun

__all__ = ["Library", "Process", "ProgramRun"]
