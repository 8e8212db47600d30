"""The geometry of the page's pictures. `templates/plots.html` draws it as SVG."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

from cuda_harness.findings import ErrorMap
from cuda_harness.report.matrix import Mark, first_distinct, mark_of, on_boundary, worst
from cuda_harness.report.record import TestRecord

T = TypeVar("T")

RUG_WIDTH = 760
_MOST_AXIS_VALUES = 32
_MOST_RUG_LABELS = 11
_WIDEST_PICTURE = 360
_TALLEST_PICTURE = 192
_SHORTEST_SIDE = 28
_LARGEST_CELL = 18


@dataclass(frozen=True)
class Rug:
    """A tick for every size that ran, on a logarithmic axis over the whole declared range."""

    size_name: str
    labels: dict[int, int]
    """The size at each labelled position."""
    rows: list[tuple[TestRecord, dict[Mark, list[tuple[int, int]]]]]
    """The position and the width of each stretch of ticks."""


@dataclass(frozen=True)
class Axis:
    name: str
    values: list[int]
    boundaries: list[int]
    """The positions of the values that fill whole blocks."""


@dataclass(frozen=True)
class SizeMap:
    """Outcomes over two sizes. Like a matrix it shows exact values, not ranges."""

    across: Axis
    down: Axis
    other_sizes: list[str]
    cells: dict[Mark, list[tuple[int, int]]]


@dataclass(frozen=True)
class ErrorPicture:
    source: ErrorMap
    columns: int
    rows: int
    width: int
    height: int
    runs: list[tuple[int, int, int, int]]
    """Row, first column, length and digit of each stretch of equal cells that holds bad elements."""


def rug(tests: list[TestRecord], name: str) -> Rug:
    ends = [example.sizes[name] for test in tests for example in test.examples]
    ends += [end for test in tests if name in test.ranges for end in _ends(test, name)]
    low, high = min(ends), max(ends)

    origin, scale = _log(low), RUG_WIDTH / (_log(high) - _log(low) or 1)

    def position(size: int) -> int:
        return round(scale * (_log(size) - origin))

    rows = []
    for test in tests:
        ticks = sorted({(mark_of(example), position(example.sizes[name])) for example in test.examples})
        by_mark = _grouped(tick for tick in ticks if tick[0] is not Mark.SKIP)
        rows.append((test, {mark: _stretches(positions) for mark, positions in by_mark.items()}))
    gap = RUG_WIDTH // _MOST_RUG_LABELS
    powers = [2**power for power in range(0, high.bit_length(), 1 + high.bit_length() // _MOST_RUG_LABELS)]
    inner = [size for size in powers if gap <= position(size) <= RUG_WIDTH - gap]
    return Rug(name, {position(size): size for size in (low, *inner, high)}, rows)


def size_map(test: TestRecord, variants: Sequence[TestRecord]) -> SizeMap:
    """The worst of the variants chooses the two sizes, so that their maps can be compared."""
    names = list(test.examples[0].sizes)
    leader = min((each for each in variants if each.examples), key=lambda each: each.outcome.rank)
    telling = sorted(names, key=lambda name: _dullness(leader, name))[:2]
    down, across = (_axis(test, name) for name in names if name in telling)
    marks = defaultdict(list)
    for example in test.examples:
        x, y = example.sizes[across.name], example.sizes[down.name]
        if x in across.values and y in down.values:
            marks[across.values.index(x), down.values.index(y)].append(mark_of(example))
    cells = _grouped((worst(found), cell) for cell, found in marks.items())
    return SizeMap(across, down, [name for name in names if name not in telling], cells)


def error_picture(source: ErrorMap) -> ErrorPicture:
    rows, columns = len(source.cells), max(map(len, source.cells), default=0)
    cell = min(_LARGEST_CELL, _WIDEST_PICTURE / (columns or 1), _TALLEST_PICTURE / (rows or 1))
    runs = [
        (row, stretch.start(), len(stretch[0]), int(stretch[1]))
        for row, digits in enumerate(source.cells)
        for stretch in re.finditer(r"([1-9])\1*", digits)
    ]
    width, height = (max(_SHORTEST_SIDE, round(count * cell)) for count in (columns, rows))
    return ErrorPicture(source, columns, rows, width, height, runs)


def _ends(test: TestRecord, name: str) -> tuple[int, int]:
    return test.ranges[name].min, test.ranges[name].max


def _log(size: int) -> float:
    return math.asinh(size)  # A logarithm that has room for zero.


def _stretches(positions: list[int]) -> list[tuple[int, int]]:
    adjacent = (list(group) for _, group in groupby(enumerate(positions), lambda pair: pair[1] - pair[0]))
    return [(group[0][1], len(group)) for group in adjacent]


def _grouped(pairs: Iterable[tuple[Mark, T]]) -> dict[Mark, list[T]]:
    groups = defaultdict(list)
    for mark, item in pairs:
        groups[mark].append(item)
    return dict(groups)


def _dullness(test: TestRecord, name: str) -> tuple[bool, int]:
    """The sizes that the pattern names make the best axes, then those that took the most values."""
    in_pattern = name in re.findall(r"\w+", test.pattern or "")
    return not in_pattern, -len({example.sizes[name] for example in test.examples})


def _axis(test: TestRecord, name: str) -> Axis:
    counts = Counter(example.sizes[name] for example in test.examples)
    telling = [sizes for failure in test.failures for sizes in (failure.sizes, failure.nearest_pass) if sizes]
    wanted = [*(sizes[name] for sizes in telling), *sorted(counts, key=lambda value: (-counts[value], value))]
    values = sorted(first_distinct(wanted, _MOST_AXIS_VALUES))
    return Axis(name, values, [index for index, value in enumerate(values) if on_boundary(test, name, value)])
