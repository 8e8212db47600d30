"""The sizes that a case admits, and how to get from any sizes to admissible ones nearby."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import chain, count, islice, pairwise, product
from random import Random

from cuda_harness.search.axis import Axis, Sizes
from cuda_harness.search.problem import Probe, Problem

_SCAN = 2048
"""How far to walk along one axis for a value that `require` accepts."""
_PATIENCE = 40_000
"""Probes that one search may spend on such walks."""
_JOSTLES = 60


class NothingAdmissible(Exception):
    """No sizes were found that meet `require`."""


def replaced(sizes: Sizes, axis: int, value: int) -> Sizes:
    return (*sizes[:axis], value, *sizes[axis + 1 :])


@cache
def _small_steps(axes: int) -> list[Sizes]:
    """A fixed sample of moves, the shortest first."""
    rng = Random(0)
    moves = {tuple(rng.choice((-2, -1, 0, 0, 1, 2)) for _ in range(axes)) for _ in range(_JOSTLES)}
    return sorted(filter(any, moves), key=lambda steps: (sum(map(abs, steps)), steps))


class Space:
    def __init__(self, problem: Problem) -> None:
        self.strides, self.limits = problem.strides, problem.limits
        self.axes = [axis.with_boundaries(self.strides, self.limits) for axis in problem.axes]
        self.probe = cache(problem.probe)
        self.lowest = tuple(axis.low for axis in self.axes)
        self.highest = tuple(axis.high for axis in self.axes)
        anchor = self._first_admissible(self._everywhere())
        if anchor is None:
            raise NothingAdmissible(f"none of the {self.probe.cache_info().currsize:,} sizes tried meets it")
        self.anchor = self._lowered(anchor)
        """Small sizes that are known to be admissible."""
        self._gaps = [self._widest_gap(axis) for axis in range(len(self.axes))]
        self._patience = _PATIENCE
        self._reached: dict[tuple[int, int], Sizes | None] = {}

    def __contains__(self, sizes: Sizes) -> bool:
        in_range = len(sizes) == len(self.axes) and all(map(Axis.__contains__, self.axes, sizes))
        return in_range and self.probe(sizes) is not None

    def __getitem__(self, sizes: Sizes) -> Probe:
        probe = self.probe(sizes)
        if probe is None:
            raise KeyError(sizes)
        return probe

    def add_strides(self, strides: frozenset[int]) -> None:
        self.strides |= strides
        self.axes = [axis.with_boundaries(self.strides, self.limits) for axis in self.axes]

    def order(self, sizes: Sizes) -> tuple[int, Sizes]:
        """What "smallest" means: fewest bytes, then declared order."""
        return self[sizes].nbytes, sizes

    def diagonal(self, value: int) -> Sizes:
        return tuple(axis.snap(value) for axis in self.axes)

    def diagonal_rungs(self) -> list[int]:
        return sorted({rung for axis in self.axes for rung in axis.rungs})

    def neighbours(self, sizes: Sizes, step: int) -> list[Sizes]:
        """One size at a time moved by `step` values, admissible or not."""
        moved = (replaced(sizes, i, a.at(a.index(sizes[i]) + step)) for i, a in enumerate(self.axes))
        return [other for other in moved if other != sizes]

    def settle(self, wanted: Sizes, keep: int) -> Sizes | None:
        """Admissible sizes like those wanted. The others give way to the size on axis `keep`."""
        if self.probe(wanted):
            return wanted
        if nearby := self._first_admissible(self._jostled(wanted, keep)):
            return nearby
        if (key := (keep, wanted[keep])) not in self._reached:
            self._reached[key] = self._reach(*key)
        sizes = self._reached[key]
        if sizes is None:
            return None
        for axis, value in enumerate(wanted):
            if axis != keep:
                sizes = self._slide(sizes, axis, value) or sizes
        return sizes

    def random_sizes(self, rng: Random, ceiling: int) -> Sizes | None:
        wanted = tuple(axis.random_value(rng, ceiling) for axis in self.axes)
        return self.settle(wanted, rng.randrange(len(wanted))) if wanted else wanted

    def _first_admissible(self, candidates: Iterable[Sizes]) -> Sizes | None:
        return next(filter(self.probe, candidates), None)

    def _admits(self, sizes: Sizes, axis: int, value: int) -> bool:
        return self.probe(replaced(sizes, axis, value)) is not None

    def _line(self, through: Sizes, axis: int, values: Iterable[int]) -> Iterator[Sizes]:
        return (replaced(through, axis, value) for value in values)

    def _jostled(self, sizes: Sizes, keep: int) -> Iterator[Sizes]:
        """Several sizes may have to move at once, as for `(h - k) % s == 0 and (w - k) % s == 0`."""
        places = [axis.index(size) for axis, size in zip(self.axes, sizes, strict=True)]
        for steps in _small_steps(len(sizes) - 1):
            moves = zip(self.axes, places, (*steps[:keep], 0, *steps[keep:]), strict=True)
            yield tuple(axis.at(place + step) for axis, place, step in moves)

    def _everywhere(self) -> Iterator[Sizes]:
        """Likely places first, then every small combination, then anywhere."""
        yield self.lowest
        yield from map(self.diagonal, self.diagonal_rungs())
        for i, axis in enumerate(self.axes):
            yield from self._line(self.lowest, i, chain(axis.values[:_SCAN], axis.rungs))
        yield from islice(self._growing_boxes(), 300_000)
        rng = Random(0)
        for _ in range(20_000):
            yield tuple(rng.choice(rng.choice((axis.rungs, axis.values))) for axis in self.axes)

    def _growing_boxes(self) -> Iterator[Sizes]:
        for side in (2**power for power in count(1)):
            yield from product(*(axis.values[:side] for axis in self.axes))
            if all(side >= len(axis.values) for axis in self.axes):
                return

    def _lowered(self, sizes: Sizes) -> Sizes:
        """Slide each size down to where its stretch of admissible values begins."""
        for i, axis in enumerate(self.axes):
            below = axis.values[: axis.index(sizes[i])]
            sizes = replaced(sizes, i, axis.at(bisect_left(below, True, key=partial(self._admits, sizes, i))))
        return sizes

    def _widest_gap(self, axis: int) -> int:
        """How sparse `require` makes an axis, judged from its first few admissible values."""
        start = self.axes[axis].index(self.anchor[axis])
        line = self._line(self.anchor, axis, self.axes[axis].values[start : start + _SCAN])
        found = islice((step for step, sizes in enumerate(line) if self.probe(sizes)), 6)
        return max((after - before for before, after in pairwise(found)), default=1)

    def _slide(self, sizes: Sizes, axis: int, value: int) -> Sizes | None:
        """Move one size to the value, or to the next admissible one above it, or else below."""
        values, start, gap = self.axes[axis].values, self.axes[axis].index(value), self._gaps[axis]
        nearby = chain(values[start : start + gap], reversed(values[max(0, start - gap + 1) : start]))
        return self._first_admissible(self._line(sizes, axis, nearby))

    def _reach(self, axis: int, value: int) -> Sizes | None:
        """Any admissible sizes with about this value, for when `require` ties the sizes together."""
        return self._slide(self.anchor, axis, value) or self._first_admissible(self._partners(axis, value))

    def _partners(self, axis: int, value: int) -> Iterator[Sizes]:
        start = replaced(self.anchor, axis, value)
        others = [(i, other) for i, other in enumerate(self.axes) if i != axis]
        for i, other in others:
            yield from self._line(start, i, map(other.snap, (value, value + 1, 2 * value, value // 2)))
        yield self.diagonal(value)
        for values in ([other.rungs for _, other in others], [other.values[:_SCAN] for _, other in others]):
            for (i, _), line in zip(others, values, strict=True):
                for sizes in self._line(start, i, line):
                    if self._patience <= 0:
                        return
                    self._patience -= 1
                    yield sizes
