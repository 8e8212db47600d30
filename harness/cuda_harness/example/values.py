"""Judging one `expect` entry."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, partial
from numbers import Real
from typing import Any

import numpy as np

from cuda_harness.errors import CaseError
from cuda_harness.example.comparison import Comparison, is_within, wrapped
from cuda_harness.example.data import Data
from cuda_harness.example.dtypes import Array, DType, fields, float_dtypes, has_nan, widen
from cuda_harness.example.execution import POISON
from cuda_harness.example.regions import describe_region, error_map, subscript
from cuda_harness.example.rounding import beyond_rounding
from cuda_harness.example.selection import Selected, filled, holding, numbers, select
from cuda_harness.example.tolerance import Tolerance, base_rtol, default_atol, default_rtol
from cuda_harness.findings import ErrorMap, Finding, Verdict
from cuda_harness.spec.case import Expectation
from cuda_harness.spec.expression import Expression
from cuda_harness.spec.scope import BufferLookup

_NEAR_MISS = 10


class Judge:
    """Evaluates the reference as it is made."""

    def __init__(self, entry: Expectation, data: Data) -> None:
        self.entry = entry
        self._data = data
        self.scope = data.scope
        self._value = self._evaluate(lambda name: widen(self.initial(name)))
        self._given_bounds = self._given(entry.rtol), self._given(entry.atol)

    def is_plainly_right(self, final: Mapping[str, Array]) -> bool:
        """A buffer is within the least that its tolerance can be, and holds no poison.

        Most are, and this is much quicker than looking for what is wrong with them.
        """
        got, expected = final.get(self.entry.key.text), self._value
        if got is None or type(expected) is not np.ndarray or expected.shape != got.shape:
            return False
        if got.dtype.kind in "iu" and expected.dtype.kind in "iu":
            return bool((got == expected).all()) and not holding(got, POISON)[0].any()
        if got.dtype.kind != "f" or expected.dtype != np.float64:
            return False
        rtol, atol = self._given_bounds
        return is_within(got, expected, base_rtol(got.dtype) if rtol is None else rtol, atol or 0.0)

    def findings(self, final: Mapping[str, Array], ignoring: Array | None = None) -> list[Finding]:
        """`ignoring` is a mask over what the key selects."""
        expected = self.expected  # First, so that its temporaries are gone before the key's are made.
        got = select(self.entry.key, self.scope, final)
        if isinstance(got, CaseError) or not _comparable(got, expected):
            return [self._shape_finding(got, final)]
        return [
            self._describe(self.label + field, comparison, tolerance, bad)
            for field, comparison in self._comparisons(got)
            for tolerance, bad in [self._outliers(field, comparison, ignoring)]
            if bad.any()
        ]

    def accepts(self, final: Mapping[str, Array]) -> bool:
        """By the tolerance alone."""
        outliers = [each.outliers(tolerance).any() for each, tolerance in self.comparisons(final)]
        return bool(outliers) and not any(outliers)

    def comparisons(self, final: Mapping[str, Array]) -> Iterator[tuple[Comparison, Tolerance]]:
        """One for each field of what the key selects, and none if that does not fit the expected value."""
        got = select(self.entry.key, self.scope, final)
        if not isinstance(got, CaseError) and _comparable(got, self.expected):
            yield from ((each, self._tolerance(each)) for _, each in self._comparisons(got))

    def expected_if(self, change: Callable[[str, Array], Array]) -> Array | None:
        """The expected value on changed inputs. None if the reference needs them as they are."""
        try:
            value = self._evaluate(lambda name: change(name, self.initial(name)))
        except CaseError:
            return None
        return np.asarray(value) if np.shape(value) == self.expected.shape else None

    def targets(self, selected: Array) -> Iterator[tuple[Array, Tolerance]]:
        """For each field of what the key selects, its expected values and how far from them it may lie."""
        if _comparable(selected, self.expected):
            yield from ((each.expected, self._tolerance(each)) for _, each in self._comparisons(selected))

    @cached_property
    def expected(self) -> Array:
        entry = self.entry
        expected = numbers(self._value, entry.value, self.scope)
        if has_nan(expected) and not entry.nan and not self._data.has_nan():
            hint = (
                "Seeded data has both signs. Give the inputs a fill that suits the reference, such as "
                "`= rng.uniform(1, 2, n)`; or, if NaN is right, write the entry as {value: ..., nan: true}."
            )
            raise self.scope.error(entry.value.span, "the expected value holds NaN", hint)
        self._value = expected  # Lets go of what may be a narrower copy of a large array.
        return expected

    @property
    def label(self) -> str:
        return " ".join(self.entry.key.text.split())

    @property
    def subjects(self) -> list[str]:
        return self._buffers_in(self.entry.key)

    @property
    def sources(self) -> list[str]:
        return self._buffers_in(self.entry.value)

    @property
    def has_given_tolerance(self) -> bool:
        return bool(self.entry.rtol or self.entry.atol)

    @property
    def has_given_leeway(self) -> bool:
        return self.has_given_tolerance and self._given_bounds != (0, 0)

    def _evaluate(self, buffers: BufferLookup) -> Any:
        return self.scope.evaluate(self.entry.value, buffers)

    def _buffers_in(self, expression: Expression) -> list[str]:
        return [name for name in expression.names if name in self.scope.case.buffers]

    def initial(self, name: str) -> Array:
        array = self._data.initial(name)
        return filled(array, POISON) if self.scope.case.buffers[name].unwritten else array

    def _comparisons(self, got: Array) -> Iterator[tuple[str, Comparison]]:
        for label, field in fields(got):
            expected = wrapped(field_of(self.expected, label, field.shape), field.dtype)
            yield (
                label,
                Comparison(field, expected, self._stored_as(label) if field.dtype.kind in "fc" else None),
            )

    def _stored_as(self, field: str) -> DType:
        """The coarsest float that the key reads."""
        return _coarsest_float(tuple(self._data.initial(name).dtype for name in self.subjects), field)

    def _tolerance(self, comparison: Comparison) -> Tolerance:
        rtol, atol = self._given_bounds
        if (dtype := comparison.stored_as) is None:
            return Tolerance(rtol or 0.0, atol or 0.0)
        if rtol is None:
            rtol = default_rtol(dtype, self._terms(comparison.got.size))
        if atol is None:
            atol = default_atol(comparison.expected, rtol, dtype)
        return Tolerance(rtol, atol)

    def _terms(self, results: int) -> int:
        """The longest sum that may lie behind one result."""
        arrays = [self._data.initial(name) for name in self.scope.case.buffers]
        return max((max(array.size // max(results, 1), *array.shape) for array in arrays), default=1)

    def _given(self, bound: Expression | None) -> float | None:
        if bound is None:
            return None
        value = self.scope.evaluate(bound)
        if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
            raise self.scope.error(bound.span, f"expected a number of at least 0, got {value!r:.60}")
        return float(value)

    def _outliers(
        self, field: str, comparison: Comparison, ignoring: Array | None
    ) -> tuple[Tolerance, Array]:
        tolerance = self._tolerance(comparison)
        bad = comparison.outliers(tolerance)
        if ignoring is not None:
            bad.T[...] &= ~ignoring.T  # A field of a record may have further axes.
        if not self.has_given_tolerance and bad.any():
            bad[bad] = beyond_rounding(
                comparison, tolerance, bad.copy(), partial(self._moved, field, bad.shape)
            )
        return tolerance, bad

    def _moved(self, field: str, shape: tuple[int, ...], move: Callable[[Array], Array]) -> Array | None:
        """The expected value, on inputs that have been moved."""
        if not any(float_dtypes(self._data.initial(name).dtype) for name in self.sources):
            return None
        value = self.expected_if(lambda _, array: move(array))
        return None if value is None else field_of(value, field, shape)

    def _describe(self, label: str, comparison: Comparison, tolerance: Tolerance, bad: Array) -> Finding:
        count = np.count_nonzero(bad)
        position = np.flatnonzero(bad)[comparison.errors(bad).argmax()]
        index = tuple(map(int, np.unravel_index(position, bad.shape)))
        got, expected = (_number(side[index], comparison) for side in (comparison.got, comparison.expected))
        worst = f"{subscript(label, index)} is {got}, expected {expected}"
        if bad.size == 1:
            message, details = worst, {}
        else:
            message = f"{count} of {bad.size} elements of {label} {'is' if count == 1 else 'are'} wrong"
            details = {"worst": worst, "region": describe_region(label, bad)}
        if tolerance != Tolerance():
            details["allowed"] = f"rtol={tolerance.rtol:.2g}, atol={tolerance.atol:.2g}"
            if (comparison.errors(bad) < _NEAR_MISS * tolerance.allowed(comparison.expected[bad])).all():
                details["allowed"] += "; a near miss: if it is only rounding, give the entry a tolerance"
        return self._finding(message, details, error_map(label, bad))

    def _shape_finding(self, got: Selected, final: Mapping[str, Array]) -> Finding:
        """The spec is at fault if the key does the same whatever the kernel wrote."""
        history = [{name: np.ones_like(final[name]) for name in self.subjects}]
        history += (
            {name: filled(final[name], byte) for name in self.subjects} for byte in (0x00, 0x7B, 0xFB)
        )
        if any(_form(select(self.entry.key, self.scope, trial)) != _form(got) for trial in history):
            if isinstance(got, CaseError):
                cause = str(got).splitlines()[0].partition(": expect: ")[2]
                return self._finding(f"{self.label} cannot be evaluated on what the kernel wrote: {cause}")
            return self._finding(f"{self.label} has shape {got.shape}, expected {self.expected.shape}")
        if isinstance(got, CaseError):
            raise got
        problem = f"{self.label} is {_type_text(got)}, but the expected value is {_type_text(self.expected)}"
        raise self.scope.error(self.entry.value.span, problem, "Give it the same shape, or make it a scalar.")

    def _finding(
        self, message: str, details: dict[str, str] | None = None, where: ErrorMap | None = None
    ) -> Finding:
        return Finding(
            Verdict.WRONG_VALUE, message, (), details or {}, next(iter(self.subjects), None), where
        )


@cache
def _coarsest_float(dtypes: tuple[DType, ...], field: str) -> DType:
    arrays = [np.empty(0, dtype) for dtype in dtypes]
    parts = [part for array in arrays for label, part in fields(array) if label == field] or arrays
    floats = [dtype for part in parts for dtype in float_dtypes(part.dtype)]
    return max(floats, key=base_rtol, default=np.dtype(np.float64))


def _comparable(got: Array, expected: Array) -> bool:
    if expected.dtype.names not in (None, got.dtype.names):
        return False
    return got.shape == expected.shape or not expected.ndim or (not got.ndim and expected.size == 1)


def field_of(array: Array, label: str, shape: tuple[int, ...]) -> Array:
    field = dict(fields(array))[label] if array.dtype.names else array
    return (
        field
        if field.shape == shape
        else np.broadcast_to(field.reshape(()) if field.size == 1 else field, shape)
    )


def _form(selected: Selected) -> object:
    return str(selected) if isinstance(selected, CaseError) else selected.shape


def _type_text(array: Array) -> str:
    return f"of shape {array.shape}" + (
        f" with fields {', '.join(array.dtype.names)}" if array.dtype.names else ""
    )


def _number(value: np.generic, comparison: Comparison) -> str:
    if comparison.stored_as is None:
        return str(value)
    return format(value.item(), ".16g" if comparison.stored_as.itemsize == 8 else ".8g")
