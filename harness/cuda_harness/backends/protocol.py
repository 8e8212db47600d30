"""All that an example knows of a back end."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any, Protocol

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from cuda_harness.build import Compiled, Program
from cuda_harness.findings import Check, Finding

Dim3 = tuple[int, int, int]
_ADDRESS = struct.Struct("<Q")


class Buffer:
    """Host memory that a machine mirrors, or works on in place. An input's may be lent, and read-only."""

    def __init__(self, name: str, array: NDArray[Any], is_input: bool, unwritten: bool) -> None:
        self.name = name
        self.hold(array)
        self.is_input = is_input
        """The kernel should not write it. A write is carried out all the same, and found by comparison."""
        self.unwritten = unwritten
        """It starts without a fill, so it holds the poison."""

    def hold(self, array: NDArray[Any]) -> None:
        """`array` is contiguous, row-major or column-major."""
        self.array = array
        self.raw: NDArray[np.uint8] = array.ravel("K").view(np.uint8)

    def make_writable(self) -> None:
        if not self.array.flags.writeable:
            lent = self.raw
            self.hold(np.empty_like(self.array))
            self.raw[:] = lent  # As bytes, or the padding of records would not be copied.


class Pointer(Struct, frozen=True):
    """Eight bytes of a launch's parameters that the machine fills in."""

    position: int
    buffer: int
    offset: int


class Launch(Struct, frozen=True):
    """A launch that is known to be within the device's limits."""

    kernel: str
    """The C++ name, a key of `Compiled.kernels`."""
    grid: Dim3
    block: Dim3
    shared: int
    parameters: bytes
    """Laid out as the kernel expects them."""
    pointers: tuple[Pointer, ...]

    def parameters_for(self, addresses: Sequence[int]) -> bytes:
        """With the buffers at these addresses."""
        parameters = bytearray(self.parameters)
        for pointer in self.pointers:
            _ADDRESS.pack_into(parameters, pointer.position, addresses[pointer.buffer] + pointer.offset)
        return bytes(parameters)


class Allowance(Struct, frozen=True):
    """How far an emulated pass may go, in steps of about one PTX instruction. Hardware ignores it."""

    total: int | None
    """Past this, or once the blocks so far show that it will be passed, raise `OverBudget`."""
    per_block: int
    """A block that takes more is an endless loop: a `timeout` finding."""
    stray_byte: int | None = None
    """What a read gives where it is out of bounds, if the values will be judged all the same. Else zero."""


class Machine(Protocol):
    """One build of a program, ready to run. A pass is `begin`, launches, then `download`."""

    checks: frozenset[Check]
    steps: int
    """Steps emulated since `begin`. The same on every host."""

    def begin(
        self, buffers: Sequence[Buffer], symbols: Mapping[str, bytes], poison: int, allowance: Allowance
    ) -> None:
        """Take the buffers, reset every device variable, then set those in `symbols` (by C++ name).

        `poison` is the byte that memory holds before anything writes it. The same list of buffers may come
        twice, but the host does not write to them between unless it has called `download`.
        """

    def launch(self, launch: Launch) -> list[Finding]:
        """Run to completion. Every uninitialised read is reported; the caller decides if it matters."""

    def download(self) -> None:
        """Make the host's arrays current."""

    def upload(self, changed: Mapping[int, NDArray[np.bool_]]) -> None:
        """The host wrote between launches: for each buffer's index, a mask of the bytes that changed."""


class Limits(Struct, frozen=True):
    """A device's, or one kernel's on it. The defaults are those of compute capability 8.0."""

    shared: int = 163 * 1024
    threads: int = 1024
    block: Dim3 = (1024, 1024, 64)
    grid: Dim3 = (2**31 - 1, 65535, 65535)
    kernel_threads: int = 1024
    kernel_threads_cause: str = ""
    static_shared: int = 0

    def broken_by(self, grid: Dim3, block: Dim3, shared: int) -> Iterator[str]:
        for name, extents, limits in (("grid", grid, self.grid), ("block", block, self.block)):
            for axis, extent, limit in zip("xyz", extents, limits, strict=True):
                if extent < 1:
                    yield f"the {name} is empty: {name}.{axis} is {extent}"
                elif extent > limit:
                    yield f"{name}.{axis} is {extent}, over the device's limit of {limit}"
        threads = prod(block)
        if threads > self.threads:
            yield f"the block has {threads} threads, over the device's limit of {self.threads}"
        elif threads > self.kernel_threads:
            limit_and_cause = f"{self.kernel_threads} ({self.kernel_threads_cause})"
            yield f"the block has {threads} threads, over the kernel's limit of {limit_and_cause}"
        if shared < 0:
            yield f"the dynamic shared memory is {shared} bytes"
        elif shared + self.static_shared > self.shared:
            static = f" and {self.static_shared} static" if self.static_shared else ""
            yield f"shared memory is {shared} dynamic bytes{static}, over the device's limit of {self.shared}"


def threads_with(registers: int) -> int:
    """The largest block. A warp takes registers in units of 256, from one of four files of 16,384."""
    per_warp = -(-32 * max(registers, 1) // 256) * 256
    return 32 * 4 * (16384 // per_warp)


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
