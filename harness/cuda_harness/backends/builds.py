"""The machines that a back end offers for one program."""

from collections.abc import Sequence
from typing import Protocol

from cuda_harness.backends.limits import Limits
from cuda_harness.backends.protocol import Machine
from cuda_harness.build import Compiled, Program


class Builds(Protocol):
    compiled: Compiled
    """Gives the signatures, which all builds share."""
    warnings: Sequence[str]

    @property
    def main(self) -> Machine:
        """Gives the values."""

    def limits(self, kernel: str) -> Limits: ...

    def bounds_checker(self, optimized: bool) -> Machine | None:
        """None where `main` checks bounds itself. Raises `Unsupported` where nothing can."""

    def race_checker(self) -> Machine | None:
        """None where `main` finds races itself. Raises `Unsupported` where nothing can."""


class Backend(Protocol):
    limits: Limits

    @property
    def lost(self) -> bool:
        """A fault has left it unusable in this process."""

    def build(self, program: Program) -> Builds: ...
