"""From YAML and expressions to an immutable `Case`."""

from cuda_harness.spec.case import Case
from cuda_harness.spec.loader import case_name, load_case
from cuda_harness.spec.options import absolute_options
from cuda_harness.spec.scope import Scope

__all__ = ["Case", "Scope", "absolute_options", "case_name", "load_case"]
