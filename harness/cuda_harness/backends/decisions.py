"""What running code compared, and what it divided by. The table mirrors build/decisions/table.h."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np
from msgspec import Struct

_MOST = 1024
_ENTRY = np.dtype(
    [
        ("place", "u8"),
        ("kind", "u8"),
        ("was_equal", "u8"),
        ("least", "f8", 2),
        ("most", "f8", 2),
        ("below", "f8"),
        ("above", "f8"),
    ]
)
_TABLE = np.dtype([("is_noting", "u8"), ("count", "u8"), ("slots", "u2", 4 * _MOST), ("all", _ENTRY, _MOST)])


class DecisionKind(IntEnum):
    COMPARISON = 0
    """Of integers, or of floats for equality. A minimum or a maximum is one too."""
    ORDER_OF_FLOATS = 1
    """Which may come out either way at the edge."""
    DIVISION = 2


class Decision(Struct, frozen=True, array_like=True):
    """One place in the code, over all the times that an execution came there."""

    kind: DecisionKind
    least: tuple[float, float]
    most: tuple[float, float]
    """Of each operand."""
    below: float
    above: float
    """How near the first operand came to the second from that side. Infinite if it never was there."""
    was_equal: bool

    def constant(self, side: int) -> float | None:
        return self.least[side] if self.least[side] == self.most[side] else None


Decisions = dict[int, Decision]
"""By a number for the place, which is the same in every execution."""


class DecisionTable:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._table = np.frombuffer(
            memoryview((ctypes.c_char * _TABLE.itemsize).in_dll(library, "harness_decisions")), _TABLE
        )

    @contextmanager
    def noting(self, found: Decisions) -> Iterator[None]:
        """Adds to `found` at its end."""
        table = self._table
        table["slots"], table["count"], table["is_noting"] = 0, 0, 1
        try:
            yield
        finally:
            table["is_noting"] = 0
            for place, kind, was_equal, least, most, below, above in table["all"][0][
                : table["count"][0]
            ].tolist():
                least, most = tuple(least.tolist()), tuple(most.tolist())
                found[place] = Decision(DecisionKind(kind), least, most, below, above, bool(was_equal))
