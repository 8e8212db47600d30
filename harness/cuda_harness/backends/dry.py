"""A machine that runs no kernel, and so shows cheaply what the host would launch."""

from collections.abc import Sequence
from typing import NoReturn, Self

from cuda_harness.backends.buffer import Buffer, blank
from cuda_harness.backends.protocol import Conditions, Footprint, Launch, Machine
from cuda_harness.build import Compiled
from cuda_harness.errors import OverBudget
from cuda_harness.findings import Finding

_MOST_LAUNCHES = 2000


class DryMachine(Machine):
    """Raises `OverBudget` where what comes next may depend on a kernel's results."""

    is_dry = True

    def __init__(self, compiled: Compiled) -> None:
        self.compiled = compiled

    def begin(self, buffers: Sequence[Buffer], poison: int, conditions: Conditions) -> None:
        self.poison = poison
        self._count = self._launches = 0
        self._shares_memory = False
        self.addresses = list(map(self.allocate, buffers))

    def take_over(self, other: Self, is_new: bool) -> None:
        self._count, self._launches, self._shares_memory = other._count, other._launches, other._shares_memory

    def allocate(self, buffer: Buffer) -> int:
        self._count += 1
        buffer.is_absent = True
        self._shares_memory |= buffer.is_mapped
        return buffer.raw.ctypes.data if buffer.is_mapped else 2**48 + (self._count << 39)

    def free(self, buffer: Buffer) -> None:
        pass

    def variable(self, name: str) -> tuple[Buffer, int]:
        buffer = Buffer(name, blank(self.compiled.symbols[name].nbytes), is_input=False, unwritten=False)
        return buffer, self.allocate(buffer)

    def launch(self, launch: Launch, footprints: list[Footprint] | None = None) -> list[Finding]:
        self._launches += 1
        if self._shares_memory or self._launches > _MOST_LAUNCHES:
            self.download()
        return []

    def fetch(self, buffer: Buffer, span: slice) -> NoReturn:
        self.download()

    def download(self) -> NoReturn:
        raise OverBudget("no kernel is run")
