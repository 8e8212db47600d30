"""From a case and a variant to a test's record. It knows no pytest."""

from cuda_harness.runner.environment import Environment
from cuda_harness.runner.runner import Interrupted, Runner
from cuda_harness.runner.settings import Settings

__all__ = ["Environment", "Interrupted", "Runner", "Settings"]
