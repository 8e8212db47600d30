"""The sizes worth running: where a size or a derived value meets a stride or a limit."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, pairwise, product, zip_longest
from math import prod
from random import Random

from cuda_harness.search.axis import Axis, Sizes
from cuda_harness.search.space import Space, replaced

Ray = Callable[[int], Sizes | None]
"""Sizes that grow with one number; None where they are not admissible."""

_SMALL_BOX = 81
_REFUSAL_PROBES = 300
_NARROWEST_TILE = 16


def essential(space: Space) -> set[Sizes]:
    """Each size at each of its boundaries, the limits that derived values cross, and the range's corners."""
    found = {space.anchor, *_ladders(space, _few(space)), *_crossings(space), *_corners(space)}
    found.update(_diagonal(space))
    return found | set(_refusals(space))


def interactions(space: Space) -> set[Sizes]:
    """The same boundaries in other company: a fault may need a second block, or hide behind a ragged one."""
    found = set(filter(space.probe, _small_box(space)))
    for company in (space.lowest, _blocks(space, extra=0), _blocks(space, extra=1)):
        found.update(_ladders(space, company))
    return found


def mixtures(space: Space, rng: Random) -> Iterator[Sizes | None]:
    """Endless random sizes, most of them modest."""
    while True:
        yield space.random_sizes(rng, ceiling=2 ** rng.choice((7, 9, 12, 16, 32)))


def consecutive(space: Space, count: int) -> Iterator[Sizes]:
    """All sizes if there are at most `count`; otherwise that many values of each size in turn."""
    if prod(len(axis.values) for axis in space.axes) <= count:
        yield from filter(space.probe, product(*(axis.values for axis in space.axes)))
        return
    lines = (consecutive_along(space, axis, count) for axis in range(len(space.axes)))
    yield from filter(None, chain.from_iterable(zip_longest(*lines)))


def consecutive_along(space: Space, axis: int, count: int) -> Iterator[Sizes | None]:
    company, start = _few(space), space.axes[axis].index(space.anchor[axis])
    for value in space.axes[axis].values[start : start + count]:
        yield space.settle(replaced(company, axis, value), axis)


def plainly_consecutive_along(space: Space, axis: int, count: int) -> Iterator[Sizes]:
    """Those of `consecutive_along` that need no settling, which uses up the space's patience."""
    company = _few(space)
    return filter(space.probe, (replaced(company, axis, value) for value in space.axes[axis].values[:count]))


def _few(space: Space) -> Sizes:
    """Two of everything: with a single row, a wrong row stride goes unseen."""
    return space.diagonal(2)


def _blocks(space: Space, extra: int) -> Sizes:
    """Each size at two tiles, or `extra` values past that."""

    def two_tiles(axis: Axis) -> int:
        tile = max((stride for stride in axis.strides if stride <= 32), default=2)
        return axis.at(axis.index(2 * tile) + extra)

    return tuple(map(two_tiles, space.axes))


def _ladders(space: Space, company: Sizes) -> Iterator[Sizes]:
    for i, axis in enumerate(space.axes):
        yield from filter(None, (space.settle(replaced(company, i, rung), i) for rung in axis.rungs))


def _diagonal(space: Space) -> Iterator[Sizes]:
    return filter(space.probe, map(space.diagonal, space.diagonal_rungs()))


def _small_box(space: Space) -> Iterable[Sizes]:
    side = max(2, int(_SMALL_BOX ** (1 / max(2, len(space.axes)))))
    return islice(product(*(axis.values[:side] for axis in space.axes)), 4 * _SMALL_BOX)


def _corners(space: Space) -> Iterator[Sizes]:
    """The ends of the ranges. Where `require` cuts a corner off, each size in turn gives way."""
    yield from filter(space.probe, islice(product(*((axis.low, axis.high) for axis in space.axes)), 64))
    for i, axis in enumerate(space.axes):
        line = (replaced(space.highest, i, rung) for rung in reversed(axis.rungs))
        yield from islice(filter(space.probe, line), 1)


def _refusals(space: Space) -> list[Sizes]:
    """The smallest launches that the device would refuse. Looking for them needs no run."""
    rng = Random(0)
    tried = {tuple(rng.choice(axis.rungs) for axis in space.axes) for _ in range(_REFUSAL_PROBES)}
    tried.update(islice(consecutive(space, _REFUSAL_PROBES), _REFUSAL_PROBES))
    refused = (sizes for sizes in tried if (probe := space.probe(sizes)) and probe.refused)
    return sorted(refused, key=space.order)[:4]


def _crossings(space: Space) -> Iterator[Sizes]:
    """Both sides of each place where a measure passes a limit or a stride, or `require` stops holding."""
    for ray, rungs in _rays(space):
        for low, high in pairwise(rungs):
            if high - low > 1:
                for edge in _edges(space, ray, low, high):
                    yield from filter(None, (ray(edge - 1), ray(edge)))


def _rays(space: Space) -> Iterator[tuple[Ray, Sequence[int]]]:
    def along(axis: int, index: int) -> Sizes | None:
        sizes = replaced(space.anchor, axis, space.axes[axis].at(index))
        return sizes if space.probe(sizes) else None

    def diagonally(value: int) -> Sizes | None:
        return sizes if space.probe(sizes := space.diagonal(value)) else None

    for i, axis in enumerate(space.axes):
        yield partial(along, i), [axis.index(rung) for rung in axis.rungs]
    if len(space.axes) > 1:
        yield diagonally, space.diagonal_rungs()


def _edges(space: Space, ray: Ray, low: int, high: int) -> Iterator[int]:
    """Between two points of a ray, the first point past each limit."""

    def exceeds(name: str, limit: int, point: int) -> bool:
        sizes = ray(point)
        return sizes is None or space[sizes].measures.get(name, 0) > limit

    def first(is_past: Callable[[int], bool]) -> int:
        return low + bisect_left(range(low, high), True, key=is_past)

    start, end = ray(low), ray(high)
    if start is None:
        return
    if end is None:
        yield first(lambda point: ray(point) is None)
        return
    limits = space.limits | {stride for stride in space.strides if stride >= _NARROWEST_TILE}
    for name, before in space[start].measures.items():
        after = space[end].measures.get(name, 0)
        yield from (first(partial(exceeds, name, limit)) for limit in limits if before <= limit < after)
