"""Whether an `expect` entry could fail at all: what a wrong kernel would get past it."""

from collections.abc import Iterator, Mapping

import numpy as np

from cuda_harness.errors import CaseError
from cuda_harness.example.comparison import wrapped
from cuda_harness.example.dtypes import Array, DType, widen
from cuda_harness.example.request import Lazy, Request
from cuda_harness.example.selection import identical, select
from cuda_harness.example.values import Judge

_MOST_PYTHON_INTEGERS = 1 << 12
"""In an example of 64-bit integers, which have no wider dtype to try first."""


class Auditor:
    """Serves one test, and looks no further for what it has warned of."""

    def __init__(self) -> None:
        self._warned: set[tuple[object, str]] = set()

    def lazy_outputs(self, judge: Judge, request: Request) -> Iterator[tuple[str, Lazy]]:
        """Those that would have passed. A given tolerance may let them at some sizes only."""
        if not request.audit and not judge.has_given_tolerance:
            return
        initial = {name: judge.initial(name) for name in judge.subjects}
        if judge.accepts({name: np.zeros_like(array) for name, array in initial.items()}):
            yield judge.label, Lazy.ZEROS
            if judge.has_given_tolerance and judge.expected.dtype.names is None and judge.expected.any():
                yield judge.label, Lazy.ZEROS_BY_TOLERANCE
        if not any(judge.scope.case.buffers[name].unwritten for name in initial) and judge.accepts(initial):
            yield judge.label, Lazy.UNCHANGED

    def new_warnings(self, judge: Judge, request: Request, final: Mapping[str, Array]) -> Iterator[str]:
        # The second runs the reference again, so only examples that get every kind of data pay for it.
        for audit in (_loosened_integers, _overflow) if len(request.kinds) > 1 else (_loosened_integers,):
            if (audit, judge.label) not in self._warned and (warning := audit(judge, final)):
                self._warned.add((audit, judge.label))
                yield warning


def _loosened_integers(judge: Judge, final: Mapping[str, Array]) -> str | None:
    bounds = judge.entry.inherited
    for comparison, tolerance in judge.comparisons(final) if bounds and _has_integers(judge) else ():
        if comparison.stored_as is None and (tolerance.only(bounds).allowed(comparison.expected) >= 1).any():
            return (
                f"the case's `tolerance` lets the integers of `{judge.label}` be wrong: "
                "write it in the entries that it is meant for, as {value: ..., rtol: ...}"
            )
    return None


def _overflow(judge: Judge, final: Mapping[str, Array]) -> str | None:
    """NumPy's integers wrap as the kernel's do, so the two can agree on a wrong answer."""
    inputs = {name: array for name in judge.sources if (array := judge.initial(name)).dtype.kind in "iu"}
    if not inputs or isinstance(got := select(judge.entry.key, judge.scope, final), CaseError):
        return None
    for name, array in inputs.items():
        if _overflows(judge, name, array, got.dtype):
            narrow, wider = array.dtype.name, "int64" if array.itemsize < 8 else "object"
            return (
                f"the expected value of `{judge.label}` overflows {narrow}, as a wrong kernel would: "
                f"write {name}.astype({wider}) in it, or {name}.astype({narrow}) if it is meant to wrap"
            )
    return None


def _overflows(judge: Judge, name: str, array: Array, stored: DType) -> bool:
    def expected_with(dtype: type) -> Array | None:
        value = judge.expected_if(lambda each, its: its.astype(dtype) if each == name else widen(its))
        return None if value is None else _as_stored(value, stored)

    is_unsigned = array.dtype.kind == "u"
    if is_unsigned and (stored.kind not in "iu" or stored.itemsize <= array.itemsize):
        return False  # It wraps by design, unless the result is then kept in something wider.
    if array.itemsize == 8 and array.size > _MOST_PYTHON_INTEGERS:
        return False
    expected = _as_stored(judge.expected, stored)
    wide = expected_with(object if array.itemsize == 8 else np.uint64 if is_unsigned else np.int64)
    if wide is None or not _differ(wide, expected):
        return False
    if is_unsigned and _differ(wrapped(wide, array.dtype), wrapped(expected, array.dtype)):
        return False  # A hash, which mixes its high bits down.
    # A reference that looks at bytes or dtypes changes with the width too, but not so on Python's integers.
    return (exact := expected_with(object)) is not None and not _differ(exact, wide)


def _has_integers(judge: Judge) -> bool:
    """Or may have, as a key such as `np.argsort(z)` does. It spares large float buffers a second look."""
    key = judge.entry.key.text
    return key not in judge.subjects or judge.initial(key).dtype.kind not in "fc"


def _as_stored(value: Array, dtype: DType) -> Array:
    if dtype.kind in "iu":
        value = wrapped(value, dtype)
    return value.astype(np.float64) if value.dtype.hasobject else value


def _differ(first: Array, second: Array) -> bool:
    """By more than a float's rounding, as a wider input also makes a quotient or a root more exact."""
    if first.dtype.kind in "fc" or second.dtype.kind in "fc":
        return not np.allclose(
            first, second, rtol=1e-2, atol=1e-2 * np.abs(first).max(initial=0), equal_nan=True
        )
    return not identical(first, second)
