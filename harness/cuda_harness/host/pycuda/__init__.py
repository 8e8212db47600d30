"""Runs a user's Python script with the real PyCUDA, whose calls of the driver our stand-in answers."""

from cuda_harness.host.pycuda.process import ScriptProcess

__all__ = ["ScriptProcess"]
