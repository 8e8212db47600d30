"""From a case and a variant to a test's record. It knows no pytest."""

from harness.runner.environment import Environment
from harness.runner.runner import Interrupted, Runner
from harness.runner.settings import Settings

__all__ = ["Environment", "Interrupted", "Runner", "Settings"]
