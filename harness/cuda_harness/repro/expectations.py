"""The `expect` entries that a C++ program can check: those whose key is a regular part of one buffer."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cuda_harness.errors import CaseError
from cuda_harness.example.data import Data
from cuda_harness.example.dtypes import Array, components, fields, is_float, widen
from cuda_harness.example.special_values import judge_for
from cuda_harness.example.tolerance import Tolerance
from cuda_harness.spec.case import Expectation, Role

_VIEWS = ("T", "real", "imag")


@dataclass(frozen=True)
class Target:
    label: str
    buffer: str
    offset: int
    """In bytes."""
    selected: Array
    """It has the dtype, the shape and the strides of the elements to compare."""
    expected: Array
    tolerance: Tolerance


def targets(entry: Expectation, data: Data) -> list[Target]:
    """Empty where only Python could evaluate the key."""
    if (name := _subject(entry, data)) is None:
        return []
    whole = np.zeros_like(data.initial(name))
    try:
        view = data.scope.evaluate(
            entry.key, lambda found: whole.view(_Viewing) if found == name else _final(found, data)
        )
        if not isinstance(view, np.ndarray) or (view.size and not np.may_share_memory(view, whole)):
            return []
        return list(_split(entry, data, name, whole, np.asarray(view)))
    except (CaseError, _Unknown):
        return []


class _Unknown(Exception):
    """The key depends on final contents that no entry gives."""


class _Viewing(np.ndarray[Any, Any]):
    """Even one element of it is a view, which knows where it lies."""

    def __getitem__(self, key: Any) -> Any:
        result = super().__getitem__(key)
        return super().__getitem__((*np.index_exp[key], ...)) if isinstance(result, np.generic) else result


def _subject(entry: Expectation, data: Data) -> str | None:
    tree = node = entry.key.tree
    while isinstance(node, ast.Subscript) or (isinstance(node, ast.Attribute) and node.attr in _VIEWS):
        node = node.value
    if not isinstance(node, ast.Name) or node.id not in data.scope.case.buffers:
        return None
    uses = sum(isinstance(other, ast.Name) and other.id == node.id for other in ast.walk(tree))
    return node.id if uses == 1 else None


def _final(name: str, data: Data) -> Array:
    """What a buffer should hold in the end, as `count` in `kept[:count[0]]`."""
    case, initial = data.scope.case, data.initial(name)
    if case.buffers[name].role is Role.INPUT:
        return widen(initial)
    for entry in case.expect:
        if entry.key.text == name and initial.dtype.kind in "iu":
            for expected, _ in judge_for(entry, data).targets(initial):
                return expected
    raise _Unknown


def _split(entry: Expectation, data: Data, name: str, whole: Array, view: Array) -> Iterator[Target]:
    """By field, and complex numbers into their two parts."""
    judged = judge_for(entry, data).targets(widen(view))
    for (label, field), (expected, tolerance) in zip(fields(view), judged, strict=False):
        is_complex = field.dtype.kind == "c"
        parts = {".real": expected.real, ".imag": expected.imag} if is_complex else {"": expected}
        for selected, (suffix, values) in zip(components(field), parts.items(), strict=True):
            offset = selected.ctypes.data - whole.ctypes.data
            text = " ".join(entry.key.text.split()) + label + suffix
            yield Target(text, name, offset, selected, _comparable(values, selected), tolerance)


def _comparable(expected: Array, selected: Array) -> Array:
    """In row-major order: exact for integers, else in double precision."""
    if expected.dtype == selected.dtype and expected.dtype.kind in "iu":
        return np.array(expected, order="C")
    values = np.array(expected.real, np.float64, order="C")
    if is_float(selected.dtype):
        rounded = values.astype(selected.dtype).astype(np.float64)
        np.copyto(values, rounded, where=np.isinf(rounded))  # Past the dtype's range, infinity is right.
    return values
