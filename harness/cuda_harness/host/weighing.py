"""Whether an uninitialised read matters, in a program that can be run only once."""

import ctypes
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from cuda_harness.backends.buffer import Buffer
from cuda_harness.backends.cpu import CpuMachine
from cuda_harness.backends.modules import Modules
from cuda_harness.backends.protocol import Footprint, Launch
from cuda_harness.findings import Finding, Verdict

_OTHER_POISONS = (0x7B, 0xFB, 0x00)
_CHEAP_BYTES = 1 << 20
_FIRST_LAUNCHES = 3


class Weigher:
    """Repeats a launch with other poisons, and sees whether it then writes or breaks anything else.

    That takes a copy of memory from before. A large one is kept only for a kernel's first few launches,
    and for the next one after a read that could not be weighed.
    """

    def __init__(self, machine: CpuMachine | Modules) -> None:
        self._machine = machine
        self._launches: Counter[str] = Counter()
        self._verdicts: dict[object, bool] = {}
        self._times_weighed: Counter[object] = Counter()

    def launch(
        self, launch: Launch, footprints: list[Footprint] | None, buffers: list[Buffer]
    ) -> list[Finding]:
        self._launches[launch.kernel] += 1
        is_cheap = sum(buffer.raw.size for buffer in buffers) <= _CHEAP_BYTES
        before = _Snapshot(buffers) if is_cheap or self._launches[launch.kernel] <= _FIRST_LAUNCHES else None
        steps = self._machine.steps
        findings = self._machine.launch(launch, footprints)
        reads = [each for each in findings if each.verdict is Verdict.UNINITIALIZED_READ]
        places = launch.kernel, launch.grid, launch.block, *(each.locations for each in reads)
        if reads and not self._verdicts.get(places) and self._times_weighed[places] < _FIRST_LAUNCHES:
            if before is None:
                self._launches[launch.kernel] = 0
            else:
                self._times_weighed[places] += 1
                self._verdicts[places] = self._matters(launch, findings, self._machine.steps - steps, before)
        is_harmless = not self._verdicts.get(places)
        return [replace(each, noted=is_harmless) if each in reads else each for each in findings]

    def _matters(self, launch: Launch, usual: list[Finding], steps: int, before: "_Snapshot") -> bool:
        """A loop whose length is garbage need not run to its end to show it."""
        after, verdicts = _Snapshot(before.buffers), {each.verdict for each in usual}
        try:
            for poison in _OTHER_POISONS:
                before.restore(poison)
                with _silence():
                    again = self._machine.repeat(launch, poison, 16 * steps + 10**8)
                if not after.still_holds() or any(each.verdict not in verdicts for each in again):
                    return True
            return False
        finally:
            after.restore()


class _Snapshot:
    def __init__(self, buffers: list[Buffer]) -> None:
        self.buffers = buffers
        self._saved = [(each, each.raw.copy(), each.written_in(slice(0, each.raw.size))) for each in buffers]

    def restore(self, poison: int | None = None) -> None:
        for buffer, contents, written in self._saved:
            buffer.raw[:] = contents if poison is None else np.where(written, contents, poison)
            buffer.set_written(slice(0, contents.size), written)

    def still_holds(self) -> bool:
        """In every byte that has been written."""
        return all(
            np.all(buffer.written_in(slice(0, contents.size)) == written)
            and not ((buffer.raw != contents) & written).any()
            for buffer, contents, written in self._saved
        )


@contextmanager
def _silence() -> Iterator[None]:
    """So that a kernel's `printf` is seen once."""
    flush = ctypes.CDLL(None).fflush
    flush(None)
    kept = os.dup(1)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        flush(None)
        os.dup2(kept, 1)
        os.close(kept)
