"""A user's host code as a shared library, for our stand-in of the CUDA runtime or for NVIDIA's."""

from cuda_harness.build.host.linking import (
    assemble_host,
    compile_debug,
    compile_host,
    loader_path,
    real_runtime_path,
)

__all__ = ["assemble_host", "compile_debug", "compile_host", "loader_path", "real_runtime_path"]
