"""From CUDA source to PTX, with each kernel's name and signature, through a disk cache."""

from harness.build.compiled import Compiled, DeviceVariable, Kernel
from harness.build.compiler import compile_ptx, compile_with
from harness.build.diagnostics import UnknownName
from harness.build.program import Program
from harness.build.signature import Kind, Parameter

__all__ = [
    "Compiled",
    "DeviceVariable",
    "Kernel",
    "Kind",
    "Parameter",
    "Program",
    "UnknownName",
    "compile_ptx",
    "compile_with",
]
