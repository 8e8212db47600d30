"""Saying, and drawing, where in an array the bad elements lie."""

import numpy as np

from cuda_harness.example.dtypes import Array
from cuda_harness.findings import ErrorMap
from cuda_harness.spec.builtins import cdiv

_MOST_RUNS = 3
_MAP_ROWS, _MAP_COLUMNS = 32, 96


def subscript(label: str, index: tuple[int, ...]) -> str:
    return f"{_subscriptable(label)}[{', '.join(map(str, index))}]" if index else label


def first_index(bad: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(bad.argmax(), bad.shape)))


def describe_region(label: str, bad: Array) -> str:
    """As in `all of c[1:4, :]` or `some of z[3:250]`."""
    if bad.all():
        return f"all of {label}"
    axes = [np.flatnonzero(bad.any(axis=tuple(set(range(bad.ndim)) - {axis}))) for axis in range(bad.ndim)]
    spans = [_span(indices, length) for indices, length in zip(axes, bad.shape, strict=True)]
    region = f"{_subscriptable(label)}[{', '.join(text for text, _ in spans)}]"
    covered = int(np.prod([count for _, count in spans]))
    return f"all of {region}" if np.count_nonzero(bad) == covered else f"some of {region}"


def error_map(label: str, bad: Array) -> ErrorMap:
    table = bad.reshape(-1, bad.shape[-1] if bad.ndim else 1)
    rows, columns = table.shape
    height, width = cdiv(rows, _MAP_ROWS), cdiv(columns, _MAP_COLUMNS)
    tops, lefts = np.arange(0, rows, height), np.arange(0, columns, width)
    strips = (table[top : top + height].sum(axis=0, dtype=np.uint32) for top in tops)
    counts = np.array([np.add.reduceat(strip, lefts) for strip in strips])
    areas = np.outer(np.minimum(height, rows - tops), np.minimum(width, columns - lefts))
    digits = np.where(counts == areas, 9, np.ceil(8 * counts / areas)).astype(int)
    return ErrorMap(label, (rows, columns), (height, width), tuple("".join(map(str, row)) for row in digits))


def _subscriptable(label: str) -> str:
    return label if label.isidentifier() or label.endswith(("]", ")")) else f"({label})"


def _span(indices: Array, length: int) -> tuple[str, int]:
    """A slice that covers `indices`, or a few, and how many it covers."""
    first, last = int(indices[0]), int(indices[-1])
    if len(indices) == length:
        return ":", length
    steps = np.diff(indices)
    if len(indices) > 2 and steps[0] > 1 and (steps == steps[0]).all():
        return f"{first}:{last + 1}:{steps[0]}", len(indices)
    if np.count_nonzero(steps > 1) >= _MOST_RUNS:
        return f"{first}:{last + 1}", last + 1 - first
    runs = np.split(indices, np.flatnonzero(steps > 1) + 1)
    return " and ".join(f"{run[0]}:{run[-1] + 1}" if len(run) > 1 else str(run[0]) for run in runs), len(
        indices
    )
