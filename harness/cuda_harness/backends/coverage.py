"""Which lines of the user's source have run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from msgspec import Struct

from cuda_harness.backends.buffer import Bytes
from cuda_harness.findings import Location


class Lines(Struct, frozen=True, array_like=True):
    with_code: frozenset[Location] = frozenset()
    run: frozenset[Location] = frozenset()

    def __or__(self, other: "Lines") -> "Lines":
        return Lines(self.with_code | other.with_code, self.run | other.run)


class LineMarks:
    """A byte for each site of a program, which its code sets on coming there, and nothing clears."""

    def __init__(self, marks: Bytes, sites: Sequence[Location | None], with_code: Sequence[Location]) -> None:
        self.marks = marks
        self._sites = sites
        self._count = 0
        self._lines = Lines(frozenset(with_code))

    @property
    def are_all_set(self) -> bool:
        return self._count == len(self._sites) - 1  # The first site is no line.

    def lines(self) -> Lines:
        if (count := np.count_nonzero(self.marks)) != self._count:
            with_code = self._lines.with_code
            run = frozenset(filter(None, (self._sites[site] for site in np.flatnonzero(self.marks).tolist())))
            self._count, self._lines = int(count), Lines(with_code, run & with_code)
        return self._lines


@contextmanager
def left_unchanged(marks: Bytes) -> Iterator[None]:
    """A line that only a study has run is not tested."""
    before = marks.copy()
    try:
        yield
    finally:
        marks[:] = before
