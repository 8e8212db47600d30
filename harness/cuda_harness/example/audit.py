"""Whether an `expect` entry could fail at all: what a wrong kernel would get past it."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from cuda_harness.errors import CaseError
from cuda_harness.example.comparison import wrapped
from cuda_harness.example.dtypes import Array, DType, fields, widen, with_parts
from cuda_harness.example.request import Lazy, LazyPass, Request
from cuda_harness.example.selection import select
from cuda_harness.example.special_values import SpecialJudge
from cuda_harness.example.values import Judge


class Auditor:
    """Serves one test, and looks no further for what it has warned of."""

    def __init__(self) -> None:
        self._warned: set[tuple[object, str]] = set()

    def lazy_outputs(self, judge: Judge, request: Request) -> Iterator[LazyPass]:
        """Those that would have passed. A given tolerance may let them at some sizes only."""
        if isinstance(judge, SpecialJudge) or not (request.audit or judge.has_given_leeway):
            return
        initial = {name: judge.initial(name) for name in judge.subjects}
        outputs = {Lazy.ZEROS: {name: np.zeros_like(array) for name, array in initial.items()}}
        if not any(judge.scope.case.buffers[name].unwritten for name in initial):
            outputs[Lazy.UNCHANGED] = initial
        for lazy, output in outputs.items():
            if judge.accepts(output):
                is_wrong = any((each.got != each.expected).any() for each, _ in judge.comparisons(output))
                yield LazyPass(judge.label, lazy)
                if judge.has_given_tolerance and is_wrong:
                    yield LazyPass(judge.label, lazy, only_by_tolerance=True)

    def new_warnings(self, judge: Judge, request: Request, final: Mapping[str, Array]) -> Iterator[str]:
        if isinstance(judge, SpecialJudge):
            return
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
    inputs = [(name, dtype) for name in judge.sources for dtype in _integer_dtypes(judge.initial(name))]
    if not inputs or isinstance(got := select(judge.entry.key, judge.scope, final), CaseError):
        return None
    for name, narrow in inputs:
        if _overflows(judge, name, narrow, got.dtype):
            wider = "int64" if narrow.itemsize < 8 else "object"
            value = f"{name}[...]" if judge.initial(name).dtype.names else name
            return (
                f"the expected value of `{judge.label}` overflows {narrow}, as a wrong kernel would: "
                f"write {value}.astype({wider}) in it, or {value}.astype({narrow}) if it is meant to wrap"
            )
    return None


def _overflows(judge: Judge, name: str, narrow: DType, stored: DType) -> bool:
    is_unsigned = narrow.kind == "u"
    if is_unsigned and (stored.kind not in "iu" or stored.itemsize <= narrow.itemsize):
        return False  # It wraps by design, unless the result is then kept in something wider.
    # Not Python's integers, on which a loop over the bits of a negative number never ends.
    wide = np.longdouble if narrow.itemsize == 8 else np.uint64 if is_unsigned else np.int64

    def width_matters(change: Callable[[Array], Array]) -> bool | None:
        def expected(dtype: DType | type) -> Array | None:
            def retyped(part: Array) -> Array:
                return change(part).astype(dtype) if part.dtype == narrow else change(part)

            return judge.expected_if(
                lambda each, array: with_parts(widen(array), "iu", retyped if each == name else change)
            )

        first, second = expected(narrow), expected(wide)
        return None if first is None or second is None else _differ(first, second, stored)

    # Where it also matters for small numbers, the reference is a hash, or looks at bytes or dtypes.
    small = min(4**narrow.itemsize // 2, 127) if is_unsigned else 1

    def shrunk(part: Array) -> Array:
        return part.clip(-small if part.dtype.kind == "i" else 0, small)

    return bool(width_matters(np.asarray)) and width_matters(shrunk) is False


def _integer_dtypes(array: Array) -> list[DType]:
    return list(dict.fromkeys(part.dtype for _, part in fields(array) if part.dtype.kind in "iu"))


def _has_integers(judge: Judge) -> bool:
    """Or may have, as a key such as `np.argsort(z)` does. It spares large float buffers a second look."""
    key = judge.entry.key.text
    return key not in judge.subjects or judge.initial(key).dtype.kind not in "fc"


def _differ(narrow: Array, wide: Array, stored: DType) -> bool:
    """By more than rounding, as a wider input also makes a quotient or a root more exact."""
    if narrow.dtype.names or wide.dtype.names:
        return False
    first, second = (wrapped(each, stored).astype(np.complex128) for each in (narrow, wide))
    if stored.kind in "iu":
        second = np.where(np.abs(second) < 2**63, second, first)  # It has to wrap to be stored.
    return not np.allclose(first, second, rtol=1e-2, atol=1e-2 * np.abs(first).max(initial=0), equal_nan=True)
