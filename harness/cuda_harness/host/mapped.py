"""Managed and pinned memory, which host code reaches without a call that we would see."""

import ctypes
import mmap
from collections import deque
from collections.abc import Iterable

from cuda_harness.backends.buffer import Bytes, bytes_at
from cuda_harness.backends.cpu.abi import SLOT_SHIFT
from cuda_harness.backends.protocol import Footprint, Use
from cuda_harness.errors import OverBudget, Unsupported

_LAST_SLOT = 79
"""As in loader.cpp. Linux puts a process's own memory in the slot below the first, and far above this."""
_FLAGS = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x4000 | 0x100000  # NORESERVE and FIXED_NOREPLACE.
_OPEN = mmap.PROT_READ | mmap.PROT_WRITE
_MOST_GUARDED_RUNS = 16
_LIBC = ctypes.CDLL(None)
_LIBC.mmap.restype = ctypes.c_size_t
_LIBC.mmap.argtypes = [ctypes.c_size_t] * 2 + [ctypes.c_int] * 3 + [ctypes.c_long]
_LIBC.mprotect.argtypes = ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int
_LIBC.munmap.argtypes = ctypes.c_size_t, ctypes.c_size_t


class MappedMemory:
    """Each allocation is in the middle of a slot, where the CPU machine can tell it from its address."""

    def __init__(self) -> None:
        self._spare = deque(range(1, _LAST_SLOT + 1))
        self._sizes: dict[int, int] = {}
        self._guarded: set[int] = set()

    def map(self, nbytes: int) -> Bytes:
        if not self._spare:
            raise Unsupported(
                f"the stand-in runtime holds at most {_LAST_SLOT} managed and pinned allocations"
            )
        start = (2 * self._spare.popleft() + 1) << SLOT_SHIFT - 1
        if _LIBC.mmap(start, nbytes, _OPEN, _FLAGS, -1, 0) != start:
            raise OverBudget(f"this machine has no room for {nbytes:,} bytes at {start:#x}")
        self._sizes[start] = nbytes
        return bytes_at(start, nbytes)

    def unmap(self, start: int) -> None:
        _LIBC.munmap(start, self._sizes.pop(start))
        self._spare.append(start >> SLOT_SHIFT)

    def unmap_all(self) -> None:
        for start in list(self._sizes):
            self.unmap(start)

    def guard(self, pending: Iterable[Footprint]) -> bool:
        """Makes the pages fault on which host code could race with these. Returns whether there are any."""
        for footprint in sorted(pending, key=lambda each: each.use):
            self._guarded.add(base := footprint.buffer.raw.ctypes.data)
            runs = list(zip(footprint.starts.tolist(), footprint.stops.tolist(), strict=True))
            for start, stop in runs if len(runs) <= _MOST_GUARDED_RUNS else [(runs[0][0], runs[-1][1])]:
                start -= start % mmap.PAGESIZE
                _LIBC.mprotect(base + start, stop - start, mmap.PROT_READ if footprint.use is Use.READ else 0)
        return bool(self._guarded)

    def open_page(self, address: int) -> bool:
        """Returns whether it is one that may have been guarded."""
        page = address - address % mmap.PAGESIZE
        is_guarded = any(start <= page < start + self._sizes[start] for start in self._guarded)
        return is_guarded and not _LIBC.mprotect(page, mmap.PAGESIZE, _OPEN)

    def open(self) -> None:
        while self._guarded:
            start = self._guarded.pop()
            _LIBC.mprotect(start, self._sizes[start], _OPEN)
