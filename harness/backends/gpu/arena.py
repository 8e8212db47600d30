"""An example's buffers on the device: in one allocation, with guard bands between them."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from harness.backends.protocol import Buffer
from harness.errors import OverBudget

_GUARD = 512
"""Before and after each buffer. A multiple of 256 keeps the alignment of `cudaMalloc`."""
_STAGING = 1 << 21
"""An example that fits travels in one copy each way, as a copy's fixed cost is then most of its time."""
_STEP = 1 << 26
"""The arena grows by at least this, as allocating takes longer than most examples."""


class Memory(Protocol):
    buffers: Sequence[Buffer]
    addresses: list[int]

    def place(self, buffers: Sequence[Buffer], poison: int) -> None: ...

    def touch(self) -> None:
        """The device's copy is about to change."""

    def queue_download(self) -> None:
        """The caller is about to wait for the device."""

    def overruns(self) -> Iterator[tuple[Buffer, int]]:
        """The offset of the nearest byte written outside each buffer."""

    def download(self) -> None: ...


class Arena:
    def __init__(self, driver: Any) -> None:
        self._driver = driver
        self._staging: NDArray[np.uint8] = driver.pagelocked_empty(_STAGING, np.uint8)
        self._allocation = allocate(driver, _STEP)
        self._capacity = _STEP
        self.buffers: Sequence[Buffer] = ()
        self.addresses: list[int] = []

    def place(self, buffers: Sequence[Buffer], poison: int) -> None:
        self.buffers, self._poison = buffers, poison
        self._offsets, self._size = [], 0
        for buffer in buffers:
            self._offsets.append(self._size + _GUARD)
            self._size += _padded(buffer.array.nbytes) + 2 * _GUARD
        self._reserve(self._size)
        self._base = int(self._allocation)
        self.addresses = [self._base + offset for offset in self._offsets]
        self._staged = self._staging[: self._size] if 0 < self._size <= _STAGING else None
        self._staged_is_current = False
        if self._staged is not None:
            end = 0
            for buffer, offset in zip(buffers, self._offsets, strict=True):
                self._staged[end:offset].fill(poison)
                end = offset + buffer.array.nbytes
                self._staged[offset:end] = buffer.raw
            self._staged[end:].fill(poison)
            self._driver.memcpy_htod_async(self._base, self._staged)
        elif buffers:
            self._driver.memset_d8(self._base, poison, self._size)
            for buffer, address in zip(buffers, self.addresses, strict=True):
                copy_in(self._driver, address, buffer)

    def overruns(self) -> Iterator[tuple[Buffer, int]]:
        self._fetch_staged()
        intact = bytes([self._poison])
        for buffer, offset in zip(self.buffers, self._offsets, strict=True):
            nbytes = buffer.array.nbytes
            after = self._read(offset + nbytes, _padded(nbytes) - nbytes + _GUARD)
            if rest := after.lstrip(intact):
                yield buffer, nbytes + len(after) - len(rest)
            elif rest := self._read(offset - _GUARD, _GUARD).rstrip(intact):
                yield buffer, len(rest) - 1 - _GUARD

    def download(self) -> None:
        self._fetch_staged()
        for buffer, offset in zip(self.buffers, self._offsets, strict=True):
            if self._staged is not None:
                buffer.raw[:] = self._staged[offset : offset + buffer.array.nbytes]
            else:
                copy_out(self._driver, self._base + offset, buffer)

    def touch(self) -> None:
        self._staged_is_current = False

    def queue_download(self) -> None:
        if self._staged is not None:
            self._driver.memcpy_dtoh_async(self._staged, self._base)
            self._staged_is_current = True

    def _fetch_staged(self) -> None:
        if self._staged is not None and not self._staged_is_current:
            self._driver.memcpy_dtoh(self._staged, self._base)
            self._staged_is_current = True

    def _read(self, offset: int, count: int) -> bytes:
        if self._staged is not None:
            return self._staged[offset : offset + count].tobytes()
        data = np.empty(count, np.uint8)
        self._driver.memcpy_dtoh(data, self._base + offset)
        return data.tobytes()

    def _reserve(self, size: int) -> None:
        if size > self._capacity:
            size += -size % _STEP
            self._allocation, self._capacity = None, 0  # Frees it first, to make room.
            self._allocation, self._capacity = allocate(self._driver, size), size


class SeparateAllocations:
    """For compute-sanitizer, to which a guard band would be valid memory and poison a value."""

    def __init__(self, driver: Any) -> None:
        self._driver = driver
        self.buffers: Sequence[Buffer] = ()
        self.addresses: list[int] = []

    def place(self, buffers: Sequence[Buffer], poison: int) -> None:
        self.buffers = buffers
        self._allocations = [allocate(self._driver, max(buffer.array.nbytes, 1)) for buffer in buffers]
        self.addresses = [int(allocation) for allocation in self._allocations]
        for buffer, address in zip(buffers, self.addresses, strict=True):
            if not buffer.unwritten:
                copy_in(self._driver, address, buffer)

    def touch(self) -> None:
        pass

    def queue_download(self) -> None:
        pass

    def overruns(self) -> Iterator[tuple[Buffer, int]]:
        return iter(())

    def download(self) -> None:
        for buffer, address in zip(self.buffers, self.addresses, strict=True):
            copy_out(self._driver, address, buffer)


def allocate(driver: Any, nbytes: int) -> Any:
    try:
        return driver.mem_alloc(nbytes)
    except driver.MemoryError:
        raise OverBudget("the GPU has too little free memory (see --cuda-memory)") from None


def copy_in(driver: Any, address: int, buffer: Buffer) -> None:
    if buffer.array.size:
        driver.memcpy_htod(address, buffer.raw)


def copy_out(driver: Any, address: int, buffer: Buffer) -> None:
    if buffer.array.size:
        driver.memcpy_dtoh(buffer.raw, address)


def _padded(nbytes: int) -> int:
    return nbytes + -nbytes % 256
