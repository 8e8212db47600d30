"""All that an example knows of a back end."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from enum import IntEnum, IntFlag, auto
from math import prod
from typing import Protocol, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from cuda_harness.backends.buffer import Buffer
from cuda_harness.backends.coverage import Lines
from cuda_harness.backends.decisions import Decisions
from cuda_harness.backends.limits import Dim3, Limits, Model
from cuda_harness.build import Compiled, Program
from cuda_harness.findings import Check, Finding

_ADDRESS = struct.Struct("<Q")


class Geometry(Struct, frozen=True, array_like=True):
    kernel: str
    """The C++ name, a key of `Compiled.kernels`."""
    grid: Dim3
    block: Dim3
    shared: int

    @property
    def threads(self) -> int:
        return prod(self.grid) * prod(self.block)

    def __str__(self) -> str:
        parts = [_dim3_text(self.grid), _dim3_text(self.block), *([str(self.shared)] if self.shared else [])]
        return f"{self.kernel}<<<{', '.join(parts)}>>>"


def _dim3_text(extents: Dim3) -> str:
    x, y, z = extents
    if z != 1:
        return f"({x}, {y}, {z})"
    return f"({x}, {y})" if y != 1 else str(x)


class Pointer(Struct, frozen=True):
    """Eight bytes of packed arguments that are to hold an address in one of the case's buffers."""

    position: int
    buffer: int
    offset: int


def relocated(packed: bytes, pointers: Sequence[Pointer], addresses: Sequence[int]) -> bytes:
    """With the buffers at these addresses."""
    result = bytearray(packed)
    for pointer in pointers:
        _ADDRESS.pack_into(result, pointer.position, addresses[pointer.buffer] + pointer.offset)
    return bytes(result)


class Crowded(Exception):
    pass


class Launch(Geometry, frozen=True):
    parameters: bytes
    """Laid out as the kernel expects them."""
    pointers: tuple[Pointer, ...] = ()
    cluster: Dim3 | None = None
    """If the launch gives one. The kernel may have its own."""
    is_cooperative: bool = False
    most_residents: int = 2**31
    """The blocks that the device holds at a time."""
    stops_at_a_crowd: bool = False
    """An emulation raises `Crowded` if its blocks wait for each other, and so must all be held."""

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.kernel, self.grid, self.block, self.shared)


class Use(IntFlag):
    READ = 1
    WRITE = 2
    UPDATE = 4
    """Atomically."""


class Footprint(Struct, frozen=True):
    """The bytes of one buffer that an operation used in one way, as ascending runs."""

    buffer: Buffer
    use: Use
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]

    @classmethod
    def of(cls, buffer: Buffer, use: Use, spans: Sequence[slice] = ()) -> "Footprint":
        """Of the whole buffer, by default."""
        runs = [(span.start, span.stop) for span in spans] or [(0, buffer.raw.size)]
        return cls(buffer, use, *np.array(runs, np.int64).T)


class Order(IntEnum):
    """Of threads and blocks."""

    ASCENDING = 0
    REVERSED = auto()
    TURNS_FROM_FIRST = auto()
    TURNS_FROM_LAST = auto()
    SHUFFLED = auto()
    LATE_STORES = auto()


class Schedule(Struct, frozen=True):
    order: Order = Order.ASCENDING
    seed: int = 0


class Rounding(Struct, frozen=True):
    """Each inexact result of a float with at least `bits` is off by its last bit, as `seed` has it."""

    bits: int
    seed: int


class Conditions(Struct, frozen=True):
    """Of an emulated execution. A step is about one PTX instruction. Hardware ignores what it cannot do."""

    steps: int | None
    """Past this, or once the blocks so far show that it will be passed, raise `OverBudget`."""
    steps_per_block: int
    """A block that takes more is an endless loop: a `timeout` finding."""
    stray_byte: int | None = None
    """What a read gives where it is out of bounds, if the values will be judged all the same. Else zero."""
    schedule: Schedule = Schedule()
    rounding: Rounding | None = None


class Machine(ABC):
    """One build of a program, ready to run. An execution is `begin`, launches, then `download`.

    The defaults suit a machine that works on the host's arrays in place.
    """

    compiled: Compiled
    checks: frozenset[Check] = frozenset()
    checks_host_pointers = True
    is_dry = False
    """It runs without the data, so the host can never have a kernel's results."""
    steps = 0
    """Steps emulated since `begin`. The same on every host."""
    waited = 0
    """Nanoseconds spent waiting for hardware since `begin`."""
    poison: int
    addresses: Sequence[int]
    """Of the buffers given to `begin`, as kernels see them."""

    @abstractmethod
    def begin(self, buffers: Sequence[Buffer], poison: int, conditions: Conditions) -> None:
        """Take the buffers, drop every allocation and reset every device variable.

        `poison` is the byte that memory holds before anything writes it. The same list of buffers may come
        twice, but only if the host has left them alone between.
        """

    @abstractmethod
    def allocate(self, buffer: Buffer) -> int:
        """Returns its address, which is a multiple of 2**39 unless it is a GPU's own."""

    @abstractmethod
    def free(self, buffer: Buffer) -> None:
        """Its address stays known for a while, as one of no bytes."""

    @abstractmethod
    def variable(self, name: str) -> tuple[Buffer, int]:
        """One of `compiled.symbols`, and its address."""

    @abstractmethod
    def launch(self, launch: Launch, footprints: list[Footprint] | None = None) -> list[Finding]:
        """Run one that is within the limits to its end. A machine that can tell adds to `footprints`.

        Every uninitialised read is reported; the caller decides if it matters.
        """

    def make_room(self) -> None:  # noqa: B027
        """From the next `begin` on, leave addresses free for the variables of machines that take over."""

    def take_over(self, other: Self, is_new: bool) -> None:
        """Go on with the execution of another program's machine, on the same memory.

        Unless `is_new`, its own variables are as it left them.
        """
        raise NotImplementedError

    def other_orders(self) -> tuple[Order, ...]:
        """Those that it can run, and that could change the results of the execution so far."""
        return ()

    def lines(self) -> Lines | None:
        """Those of its kernels, over all its executions. None if it cannot tell."""
        return None

    def studied(self, decisions: Decisions) -> AbstractContextManager[None]:
        """If it can, it adds the decisions of the kernels that run meanwhile. Their lines do not count."""
        return nullcontext()

    def fetch(self, buffer: Buffer, span: slice) -> None:  # noqa: B027
        """Make these bytes of the host's array current."""

    def send(self, buffer: Buffer, span: slice) -> None:  # noqa: B027
        """The host has written these bytes."""

    def download(self) -> None:  # noqa: B027
        """Make the arrays that `begin` was given current."""

    def synchronize(self, culprit: str) -> list[Finding]:
        """After host code that has used the device by itself."""
        return []


class Builds(Protocol):
    compiled: Compiled
    """Gives the signatures, which all builds share."""
    model: Model
    warnings: Sequence[str]

    @property
    def main(self) -> Machine:
        """Gives the values."""

    @property
    def dry(self) -> Machine:
        """Runs no kernel."""

    def limits(self, kernel: str) -> Limits: ...

    def bounds_checker(self, screening: bool) -> Machine | None:
        """None where `main` checks bounds itself. Raises `Unsupported` where nothing can."""

    def race_checker(self) -> Machine | None:
        """None where `main` finds races itself. Raises `Unsupported` where nothing can."""


class Backend(Protocol):
    limits: Limits

    @property
    def lost(self) -> bool:
        """A fault has left it unusable in this process."""

    def build(self, program: Program) -> Builds: ...
