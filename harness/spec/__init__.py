"""From YAML and expressions to an immutable `Case`."""

from harness.spec.case import Case
from harness.spec.loader import case_name, load_case
from harness.spec.options import absolute_options
from harness.spec.scope import Scope

__all__ = ["Case", "Scope", "absolute_options", "case_name", "load_case"]
