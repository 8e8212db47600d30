"""Where host code changes its launches, learnt from runs in which no kernel does anything."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from heapq import nlargest
from itertools import islice, pairwise
from math import gcd, prod

import numpy as np

from cuda_harness.backends.limits import SHARED_WITHOUT_OPT_IN
from cuda_harness.example.request import Reply, Trace
from cuda_harness.findings import Verdict
from cuda_harness.search import Sizes
from cuda_harness.search.space import Space, replaced

Observe = Callable[[Sizes], Reply | None]
_MOST_EDGES = 64
"""Along one line. Code that chooses by a remainder has no end of them."""
_MOST_STEPS = 8
_MOST_MEASURES = 32
_MOST_LITERALS = 200
_WARP = 32


@dataclass
class Survey:
    steps: dict[str, set[int]] = field(default_factory=dict)
    """For each size, the lengths after which a grid, an allocation or the like first grows."""
    periods: set[int] = field(default_factory=set)
    """The lengths after which a kernel's argument, or what host code compares, steps or starts over."""
    edges: set[int] = field(default_factory=set)
    """The sizes at which the host code does something else."""
    block_extents: set[int] = field(default_factory=set)
    refused: list[Sizes] = field(default_factory=list)
    """The first of each stretch in which a launch is."""
    first_steps: list[Sizes] = field(default_factory=list)
    """Both sides of the first time that each grid grows, and of each change of kernel."""
    threads: list[tuple[list[int], list[int]]] = field(default_factory=list)
    """For each line, some of its values and the threads launched at them."""

    def guess_threads(self, sizes: Sizes) -> int:
        """As if the sizes multiplied them, but no more than where all are as large as the largest."""
        if not self.threads:
            return 0
        at = [
            float(np.interp(value, *line))
            for value, line in zip([*sizes, max(sizes)], self.threads, strict=False)
        ]
        least = max(self.threads[0][1][0], 1)
        return int(min([least * prod(each / least for each in at[: len(sizes)]), *at[len(sizes) :]]))


def survey_launches(space: Space, observe: Observe, literals: Collection[int]) -> Survey:
    """Along each size and along all: at each doubling and literal, bisecting where two launch unalike."""
    found = Survey()

    def along(axis: int, value: int) -> Sizes | None:
        return space.settle(replaced(space.anchor, axis, value), axis)

    for i, axis in enumerate(space.axes):
        line = _Line(axis.values, partial(along, i), observe, literals)
        found.steps[axis.name] = set()
        for first, second in line.steps():
            found.steps[axis.name].add(second - first)
            found.first_steps += filter(None, (along(i, axis.at(axis.index(first) - 1)), along(i, first)))
        found.periods.update(line.periods())
        line.add_to(found)
    if len(space.axes) > 1:
        values = range(min(space.lowest), max(space.highest) + 1)
        _Line(values, lambda value: space.settle(space.diagonal(value), 0), observe, literals).add_to(found)
    if not any(
        any(threads) for _, threads in found.threads
    ):  # No launch showed, so any literal may be an edge.
        found.edges.update(
            nlargest(_MOST_EDGES // 4, (each for each in literals if _WARP < each <= max(space.highest)))
        )
    return found


class _Line:
    def __init__(
        self,
        values: Sequence[int],
        sizes_at: Callable[[int], Sizes | None],
        observe: Observe,
        literals: Collection[int],
    ) -> None:
        self._values, self._sizes_at, self._observe = values, sizes_at, observe
        named = sorted(each for each in literals if values[0] < each < values[-1])[:_MOST_LITERALS]
        marks = [
            *(2**power for power in range(values[-1].bit_length())),
            *named,
            *(each + 1 for each in named),
        ]
        self._points: list[int] = []
        """Indices of the values, as far as the host code survives."""
        for point in sorted({0, *(bisect_left(values, mark) for mark in marks), len(values) - 1}):
            if (sizes := sizes_at(values[point])) is not None:
                if observe(sizes) is None:
                    break
                self._points.append(point)

    def steps(self) -> Iterator[tuple[int, int]]:
        """The first two of each measure. One would not tell the length, as it may round up or down."""
        names = self._measures(self._points[len(self._points) // 2]) if self._points else ()
        for name in islice(names, _MOST_MEASURES):
            yield from self._first_steps(partial(self._measure, name))

    def periods(self) -> Iterator[int]:
        """Of the quotients and the remainders of this size, which no launch's shape need show."""
        for name in islice(self._numbers(self._points[-1]) if self._points else (), _MOST_MEASURES):
            number = partial(self._number, name)
            yield from (second - first for first, second in self._first_steps(number))
            known = [at for at in self._points if name in self._numbers(at)]
            lags = [self._values[at] - number(at) for at in known]
            if len(set(lags)) > 1 and max(map(number, known)) <= (
                period := gcd(*(lag - lags[0] for lag in lags))
            ):
                yield period

    def _first_steps(self, measure: Callable[[int], int]) -> Iterator[tuple[int, int]]:
        edges = [self._values[edge] for edge in islice(self._edges(measure), 2)]
        if len(edges) == 2 and edges[1] - edges[0] > 1:
            yield edges[0], edges[1]

    def _numbers(self, point: int) -> dict[object, int]:
        reply = self._reply(point)
        compared = {
            (place, side): int(each.most[side]) for place, each in reply.decisions.items() for side in (0, 1)
        }
        return {**reply.trace.numbers, **compared}  # type: ignore[dict-item]

    def _number(self, name: object, point: int) -> int:
        return self._numbers(point).get(name, 0)

    def add_to(self, found: Survey) -> None:
        edges = [edge for edge, _ in zip(self._edges(self._choice), range(_MOST_EDGES), strict=False)]
        found.edges.update(self._values[edge - 1] for edge in edges)
        found.edges.update(self._caps())
        sides = (self._values[point] for edge in edges[:_MOST_STEPS] for point in (edge - 1, edge))
        found.first_steps += filter(None, map(self._sizes_at, sides))
        points = self._points or [0]
        found.threads.append(
            ([self._values[at] for at in points], [self._reply(at).trace.threads for at in points])
        )
        for point in (*self._points[:1], *edges):
            if (sizes := self._sizes_at(self._values[point])) and self._reply(
                point
            ).verdict is Verdict.INVALID_LAUNCH:
                found.refused.append(sizes)
        blocks = [{each.block for each in self._reply(point).trace.launches} for point in self._points]
        # A block that comes only at one size and the next is made from the size.
        steady = {
            block
            for before, after in zip(blocks, blocks[2:] or blocks, strict=False)
            for block in before & after
        }
        found.block_extents.update(
            extent for block in steady for extent in (*block, prod(block)) if extent > 1
        )

    def _caps(self) -> Iterator[int]:
        """Where a grid stops growing, and where its threads then take their second turn."""
        for name in self._measures(self._points[-1]) if len(self._points) > 2 else ():
            measure = partial(self._measure, name)
            top = measure(self._points[-1])
            if name.startswith("grid") and measure(self._points[0]) != top and top > 1:
                reached = bisect_left(range(self._points[-1]), top, key=measure)
                before = bisect_left(range(reached), top - 1, key=measure)
                yield 2 * self._values[reached] - self._values[before] - 1

    def _edges(self, key: Callable[[int], Hashable]) -> Iterator[int]:
        """Each index at which `key` has just changed, in order."""

        def within(low: int, high: int) -> Iterator[int]:
            if key(low) != key(high):
                if high - low == 1:
                    yield high
                else:
                    yield from within(low, middle := (low + high) // 2)
                    yield from within(middle, high)

        return (edge for low, high in pairwise(self._points) for edge in within(low, high))

    def _reply(self, point: int) -> Reply:
        sizes = self._sizes_at(self._values[point])
        return (sizes is not None and self._observe(sizes)) or Reply()

    def _choice(self, point: int) -> Hashable:
        reply = self._reply(point)
        kernels = frozenset((each.kernel, prod(each.block).bit_length()) for each in reply.trace.launches)
        return kernels, reply.verdict, reply.trace.most_shared > SHARED_WITHOUT_OPT_IN

    def _measures(self, point: int) -> dict[str, int]:
        return dict(_measures(self._reply(point).trace))

    def _measure(self, name: str, point: int) -> int:
        return self._measures(point).get(name, 0)


def _measures(trace: Trace) -> Iterator[tuple[str, int]]:
    yield "launches", trace.launch_count
    for each in reversed(trace.launches[:_MOST_STEPS]):
        yield from (
            (f"grid.{axis} of {each.kernel}", extent) for axis, extent in zip("xyz", each.grid, strict=True)
        )
        yield f"block of {each.kernel}", prod(each.block)
        yield f"shared bytes of {each.kernel}", each.shared
    yield from (
        (f"allocation {number}", nbytes) for number, nbytes in enumerate(trace.allocations[:_MOST_STEPS])
    )
