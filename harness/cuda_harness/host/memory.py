"""What the pointers of host code point at."""

import re
from functools import cached_property

import numpy as np

from cuda_harness.backends.buffer import Buffer, Bytes, blank
from cuda_harness.backends.device import Device
from cuda_harness.host.sites import Site

_SPACING_SHIFT = 39
_TARGETS = (
    r"alloc\w*\s*(?:<[^(]*>)?\([^&,;]*&\s*\(?([\w.>-]*\w)",
    r"_vector\s*<[^;]*?>\s*(\w+)",
    r"(\w+)\s*=[^=;]*\(",
    r"cuda\w*alloc\w*\s*\(\s*(\w+)\s*,",
)
"""`cudaMalloc(&x, ...)`, `device_vector<T> x`, `x = make(...)` and `cudaMalloc(x, ...)`."""


class Allocation(Buffer):
    is_typed = False
    is_pinned = False
    """Mapped, and not managed."""
    freed_at: Site | None = None

    def __init__(self, data: Bytes, site: Site) -> None:
        super().__init__("", data, is_input=False, unwritten=True)
        self.site = site

    @cached_property
    def name(self) -> str:
        """The variable that its line seems to keep it in, if there is just one."""
        line = "".join(location.source_line() or "" for location in self.site.locations)
        names = next(filter(None, (re.findall(target, line, re.I) for target in _TARGETS)), [])
        return str(names[0]) if len(names) == 1 else "memory"

    @property
    def history(self) -> str:
        return f"allocated at {self.site}" + (f", freed at {self.freed_at}" if self.freed_at else "")


class Memory:
    """Each buffer has a stretch of addresses to itself, so even a pointer far past its end names it."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._stretches: dict[int, tuple[Buffer, int]] = {}
        self._side_by_side: dict[int, Buffer] = {}
        """Those that are at a GPU's own addresses."""
        self.live: dict[Allocation, int] = {}
        """With their addresses."""
        self.mapped_poison = device.machine.poison
        self._partly_written: list[Allocation] = []
        self.lent: list[tuple[int, int]] = []
        """The start and the end of each host array that the case passes."""
        for buffer, address in zip(device.buffers, device.machine.addresses, strict=True):
            self.add(buffer, address)

    def add(self, buffer: Buffer, address: int) -> None:
        if address % (1 << _SPACING_SHIFT):
            self._side_by_side[address] = buffer
        else:
            self._stretches[_stretch(address)] = buffer, address

    def find(self, address: int) -> tuple[Buffer, int] | None:
        """With the offset, which may be out of bounds."""
        start = max((each for each in self._side_by_side if each <= address), default=0)
        if start and address - start <= self._side_by_side[start].raw.size:
            return self._side_by_side[start], address - start
        buffer, start = self._stretches.get(_stretch(address), (None, 0))
        return None if buffer is None else (buffer, address - start)

    def allocate(self, allocation: Allocation) -> int:
        address = self.live[allocation] = self._device.allocate(allocation)
        self.add(allocation, address)
        if allocation.is_mapped and not self._device.is_dry:
            allocation.raw.fill(self.mapped_poison)
            self._partly_written.append(allocation)
        return address

    def note_host_writes(self) -> None:
        """Host code writes mapped memory unseen, so a word counts as written once it is not the poison."""
        for allocation in list(self._partly_written):
            whole = slice(0, allocation.raw.size)
            if (written := allocation.written_in(whole)) is True:
                self._partly_written.remove(allocation)
                continue
            changed = np.pad(allocation.raw != self.mapped_poison, (0, -whole.stop % 4))
            allocation.set_written(whole, (changed.view(np.uint32) != 0).repeat(4)[whole] | written)

    def free(self, allocation: Allocation, site: Site) -> None:
        self._device.machine.free(allocation)
        self._side_by_side.pop(self.live.pop(allocation), None)
        allocation.is_freed, allocation.freed_at, allocation.written = True, site, None
        allocation.hold(blank(0))

    @property
    def used(self) -> int:
        return sum(buffer.raw.size for buffer in (*self._device.buffers, *self.live))


def _stretch(address: int) -> int:
    return (address + (1 << _SPACING_SHIFT - 1)) >> _SPACING_SHIFT
