"""The values of one size, and those among them where kernels tend to break."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from random import Random

Sizes = tuple[int, ...]
"""A value for each axis, in declared order."""

_FEW_VALUES = 24


class Axis:
    def __init__(
        self,
        name: str,
        values: Sequence[int],
        boundaries: Sequence[int] = (),
        strides: Iterable[int] = (),
        limits: Iterable[int] = (),
    ) -> None:
        """`values` ascend, and are not empty. `boundaries` are those that the case names."""
        self.name, self.values, self._boundaries = name, values, boundaries
        self.low, self.high = self.values[0], self.values[-1]
        self.strides = sorted(s for s in {*strides, *boundaries} if 1 < s <= self.high)
        marks = {2**power for power in range(self.high.bit_length())}
        marks |= {blocks * stride for stride in self.strides for blocks in (1, 2, 3)}
        marks |= {*limits, *boundaries}
        # The last whole block of the range, which is seldom a power of two.
        marks |= {self.high - self.high % stride for stride in self.strides[-1:]}
        ends = self.values if len(self.values) <= _FEW_VALUES else [*self.values[:7], *self.values[-2:]]
        self.rungs = sorted({*ends, *(value for mark in marks for value in self.around(mark))})
        """The boundary values, ascending."""

    def with_boundaries(self, strides: Iterable[int], limits: Iterable[int]) -> "Axis":
        return Axis(self.name, self.values, self._boundaries, strides, limits)

    def __contains__(self, value: int) -> bool:
        return self.snap(value) == value

    def index(self, value: int) -> int:
        """Of the first value that is no smaller, or else of the last."""
        return min(bisect_left(self.values, value), len(self.values) - 1)

    def at(self, index: int) -> int:
        return self.values[max(0, min(index, len(self.values) - 1))]

    def snap(self, value: int) -> int:
        return self.values[self.index(value)]

    def around(self, mark: int) -> list[int]:
        """The mark and its neighbour on each side, as far as they are values."""
        if not self.low <= mark <= self.high:
            return []
        below, above = bisect_left(self.values, mark) - 1, bisect_right(self.values, mark)
        return list(self.values[max(0, below) : above + 1])

    def random_value(self, rng: Random, ceiling: int) -> int:
        """Every magnitude up to about `ceiling` is as likely, and most values are at or beside a boundary."""
        top = max(self.low, min(ceiling, self.high))
        bits = rng.randint(self.low.bit_length(), top.bit_length())
        value = rng.randint(2**bits // 2, 2**bits)
        strides = [stride for stride in self.strides if stride <= value]
        if strides and rng.random() < 0.6:
            value -= value % rng.choice(strides)
            return self.at(self.index(value) + rng.choice((-1, 0, 0, 1)))
        return self.snap(value)
