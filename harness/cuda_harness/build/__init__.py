"""From CUDA source to PTX, with each kernel's name and signature, through a disk cache."""

from cuda_harness.build.compiled import Compiled, DeviceVariable, Kernel
from cuda_harness.build.compiler import compile_cubin, compile_ptx, compile_with
from cuda_harness.build.diagnostics import UnknownName
from cuda_harness.build.host import assemble_host, compile_debug, compile_host
from cuda_harness.build.program import Program
from cuda_harness.build.signature import Kind, Parameter

__all__ = [
    "Compiled",
    "DeviceVariable",
    "Kernel",
    "Kind",
    "Parameter",
    "Program",
    "UnknownName",
    "assemble_host",
    "compile_cubin",
    "compile_debug",
    "compile_host",
    "compile_ptx",
    "compile_with",
]
