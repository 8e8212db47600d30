"""What passes between the supervisor and the worker, besides an example's `Request` and `Reply`."""

import mmap
import struct
from dataclasses import dataclass
from typing import Literal

from harness.backends.limits import Limits
from harness.example.request import Phase
from harness.spec import Case
from harness.spec.case import Variant

BackendName = Literal["gpu", "cpu", "sanitizer"]


@dataclass(frozen=True)
class Start:
    backend: BackendName
    gpu_index: int = 0
    """Taken modulo the number of GPUs."""


@dataclass(frozen=True)
class Ready:
    device: str
    limits: Limits
    driver: str | None = None
    gpu_count: int = 0
    free_memory: int | None = None


@dataclass(frozen=True)
class Test:
    """The requests that follow are examples of this test."""

    __test__ = False

    case: Case
    variant: Variant
    seed: int


class Status:
    """The worker's current phase, in shared memory: it costs no system call, and outlives a kill."""

    _LAYOUT = struct.Struct("QII")
    _PHASES = tuple(Phase)
    SIZE = _LAYOUT.size

    def __init__(self, descriptor: int) -> None:
        self._memory = mmap.mmap(descriptor, self.SIZE)
        self._count = 0

    def announce(self, phase: Phase, launch: int) -> None:
        self._count += 1
        self._LAYOUT.pack_into(self._memory, 0, self._count, self._PHASES.index(phase), launch)

    def read(self) -> tuple[int, Phase, int]:
        """The first number changes with every announcement."""
        count, phase, launch = self._LAYOUT.unpack_from(self._memory)
        return count, self._PHASES[phase], launch
