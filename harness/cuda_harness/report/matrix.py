"""Chooses the few sizes that best show a case, and what happened at each.

A column is one exact choice of sizes, never a range, so a cell cannot pass off an untested size as passed.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from cuda_harness.findings import Verdict
from cuda_harness.report.record import ExampleRecord, TestRecord

Point = tuple[int, ...]
T = TypeVar("T")


class Mark(StrEnum):
    """What a cell shows, worst first."""

    FAIL = "fail"
    KNOWN = "known"
    PASS = "pass"
    SKIP = "skip"
    NOT_RUN = "not-run"


_WORST_FIRST = list(Mark)


@dataclass(frozen=True)
class Row:
    test: TestRecord
    cells: list[ExampleRecord | None]


@dataclass(frozen=True)
class Matrix:
    size_names: tuple[str, ...]
    columns: list[Point]
    rows: list[Row]


def mark_of(example: ExampleRecord | None) -> Mark:
    if example is None:
        return Mark.NOT_RUN
    if example.verdict.is_failure:
        return Mark.KNOWN if example.excused else Mark.FAIL
    return Mark.PASS if example.verdict is Verdict.PASS else Mark.SKIP


def worst(marks: Iterable[Mark]) -> Mark:
    return min(marks, key=_WORST_FIRST.index)


def on_boundary(test: TestRecord, name: str, value: int) -> bool:
    """Whether this size fills a whole number of the variant's blocks."""
    return value > 0 and any(value % stride == 0 for stride in _strides(test, name))


def fills_whole_blocks(test: TestRecord, names: tuple[str, ...], point: Point) -> bool:
    """Whether every size that is cut into blocks is on a boundary."""
    sizes = zip(names, point, strict=True)
    answers = [on_boundary(test, name, value) for name, value in sizes if _strides(test, name)]
    return bool(answers) and all(answers)


def build_matrix(tests: Sequence[TestRecord], most_columns: int) -> Matrix:
    """`tests` are the variants of one case."""
    names = next((tuple(test.examples[0].sizes) for test in tests if test.examples), ())
    tables = [_examples_by_point(test, names) for test in tests]
    runs = Counter(point for table in tables for point in table)
    wanted = (point for point in _points_by_interest(tests, names, runs) if point in runs)
    columns = sorted(first_distinct(wanted, most_columns))
    rows = [
        Row(test, [table.get(point) for point in columns]) for test, table in zip(tests, tables, strict=True)
    ]
    return Matrix(names, columns, rows)


def first_distinct(items: Iterable[T], count: int) -> list[T]:
    found: dict[T, None] = {}
    for item in items:
        found[item] = None
        if len(found) == count:
            break
    return list(found)


def _coarse_to_fine(items: Sequence[T]) -> Iterator[T]:
    """Every item, so ordered that any first few are spread evenly."""
    spans = [(0, len(items))]
    for low, high in spans:
        if low < high:
            middle = (low + high) // 2
            yield items[middle]
            spans += [(low, middle), (middle + 1, high)]


def _strides(test: TestRecord, name: str) -> list[int]:
    return [stride for stride in test.ranges[name].strides if stride > 1] if name in test.ranges else []


def _examples_by_point(test: TestRecord, names: tuple[str, ...]) -> dict[Point, ExampleRecord]:
    table: dict[Point, ExampleRecord] = {}
    for example in test.examples:
        point = _point(example.sizes, names)
        if point not in table or worst([mark_of(example), mark_of(table[point])]) is mark_of(example):
            table[point] = example
    return table


def _point(sizes: dict[str, int], names: tuple[str, ...]) -> Point:
    return tuple([sizes[name] for name in names if name in sizes])


def _points_by_interest(
    tests: Sequence[TestRecord], names: tuple[str, ...], runs: Counter[Point]
) -> Iterator[Point]:
    worst_first = sorted(tests, key=lambda test: test.outcome.rank)
    failures = [failure for test in worst_first for failure in test.failures]
    yield from (_point(test.smallest.sizes, names) for test in worst_first if test.smallest)
    yield from (_point(failure.sizes, names) for failure in failures)
    yield from (_point(failure.nearest_pass, names) for failure in failures if failure.nearest_pass)
    by_volume = sorted(runs, key=_volume)
    yield from by_volume[:1] + by_volume[-1:]
    yield from _around_blocks(worst_first, names, blocks=1)
    yield from _around_blocks(worst_first, names, blocks=2)
    # Sizes that every variant ran fill their column, and those beside a power of two reach far up.
    most_runs = max(runs.values(), default=0)
    shared = [point for point in by_volume if runs[point] == most_runs]
    yield from _coarse_to_fine([point for point in shared if all(map(_is_near_power_of_two, point))])
    yield from _coarse_to_fine(shared)
    yield from _coarse_to_fine(by_volume)


def _around_blocks(tests: Sequence[TestRecord], names: tuple[str, ...], blocks: int) -> Iterator[Point]:
    for step in (0, 1, -1):
        for test in tests:
            yield tuple(blocks * max(_strides(test, name), default=1) + step for name in names)


def _volume(point: Point) -> tuple[int, Point]:
    return math.prod([value + 1 for value in point]), point


def _is_near_power_of_two(value: int) -> bool:
    return value.bit_count() == 1 or (value - 1).bit_count() == 1
