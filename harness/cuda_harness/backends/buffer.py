"""Device memory as the host holds it."""

import ctypes
import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuda_harness.errors import OverBudget

Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_] | bool
"""One for each byte of a span, or one for all."""
_MAP_NORESERVE = 0x4000
_SMALL = 1 << 20
_LIBC = ctypes.CDLL(None)
_MS_ASYNC = 1


class Buffer:
    """Host memory that a machine mirrors, or works on in place. An input's may be lent, and read-only."""

    is_typed = True
    is_freed = False
    is_absent = False
    """It has a size and an address, but its bytes are neither kept nor known."""
    is_mapped = False
    """Host code and kernels both reach it, at the address of `raw`."""
    written: Bytes | None = None
    """A bit for each byte, where a machine keeps track and not all are written."""

    def __init__(self, name: str, array: NDArray[Any], is_input: bool, unwritten: bool) -> None:
        self._name = name
        self.hold(array)
        self.is_input = is_input
        """The kernel should not write it. A write is carried out all the same, and found by comparison."""
        self.unwritten = unwritten
        """It starts without a fill, so it holds the poison."""

    @property
    def name(self) -> str:
        return self._name

    @property
    def history(self) -> str:
        """Where host code allocated and freed it, if it did."""
        return ""

    def hold(self, array: NDArray[Any]) -> None:
        """`array` is contiguous, row-major or column-major."""
        self.array = array
        self.raw: Bytes = array.ravel("K").view(np.uint8)

    def make_writable(self) -> None:
        if not self.array.flags.writeable:
            lent = self.raw
            self.hold(np.empty_like(self.array))
            self.raw[:] = lent  # As bytes, or the padding of records would not be copied.

    def written_in(self, span: slice) -> Flags:
        if self.written is None:
            return True
        covering = self.written[span.start // 8 : -(-span.stop // 8)]
        if covering.min(initial=0xFF) == 0xFF:
            return True
        return np.unpackbits(covering, bitorder="little")[span.start % 8 :][: span.stop - span.start].view(
            bool
        )

    def set_written(self, span: slice, flags: Flags) -> None:
        if self.written is None:
            return
        covering = self.written[span.start // 8 : -(-span.stop // 8)]
        if flags is True and not span.start % 8 and (not span.stop % 8 or span.stop == self.raw.size):
            covering.fill(0xFF)
        else:
            bits = np.unpackbits(covering, bitorder="little")
            bits[span.start % 8 :][: span.stop - span.start] = flags
            covering[:] = np.packbits(bits, bitorder="little")


def blank(nbytes: int) -> Bytes:
    """Zeros, which cost no memory until they are written."""
    if nbytes < _SMALL:
        return np.zeros(nbytes, np.uint8)
    try:
        return np.frombuffer(mmap.mmap(-1, nbytes, mmap.MAP_PRIVATE | _MAP_NORESERVE), np.uint8)
    except (OSError, OverflowError):
        raise OverBudget(f"this machine has no room for {nbytes:,} bytes") from None


def is_host_memory(address: int, count: int = 1) -> bool:
    """Whether this process has all of these bytes mapped."""
    skipped = address % mmap.PAGESIZE
    in_range = address > 0 and address + count < 2**48
    return in_range and not _LIBC.msync(
        ctypes.c_void_p(address - skipped), ctypes.c_size_t(skipped + count), _MS_ASYNC
    )


def bytes_at(address: int, count: int) -> Bytes:
    return np.frombuffer(memoryview((ctypes.c_char * count).from_address(address)), np.uint8)
