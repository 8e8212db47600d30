"""One PTX parser and IR, for both back ends."""

from cuda_harness.ptx.graph import reachable, referenced_variables
from cuda_harness.ptx.ir import Module
from cuda_harness.ptx.locals import separate_locals
from cuda_harness.ptx.names import demangled, display_name
from cuda_harness.ptx.parser import parse
from cuda_harness.ptx.printer import render

__all__ = [
    "Module",
    "demangled",
    "display_name",
    "parse",
    "reachable",
    "referenced_variables",
    "render",
    "separate_locals",
]
