"""One PTX parser and IR, for both back ends."""

from harness.ptx.graph import reachable, referenced_variables
from harness.ptx.ir import Module
from harness.ptx.names import display_name
from harness.ptx.parser import parse
from harness.ptx.printer import render

__all__ = ["Module", "display_name", "parse", "reachable", "referenced_variables", "render"]
