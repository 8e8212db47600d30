"""Judging special data, on which the reference may have no answer and a right kernel may round badly.

The basic kinds try a kernel's precision. These look for errors that no rounding explains.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from math import sqrt
from typing import Any

import numpy as np

from cuda_harness.errors import CaseError
from cuda_harness.example.comparison import Comparison, wrapped
from cuda_harness.example.data import Data
from cuda_harness.example.dtypes import Array, DType, components, float_info, is_float, widen, with_parts
from cuda_harness.example.request import BASIC_KINDS, DataKind
from cuda_harness.example.rounding import beyond_rounding
from cuda_harness.example.selection import numbers
from cuda_harness.example.tolerance import Tolerance, default_atol, default_rtol, epsilon, least_kept
from cuda_harness.example.values import Judge, field_of
from cuda_harness.example.watched import evaluate_watched
from cuda_harness.findings import Finding, Verdict
from cuda_harness.spec.case import Expectation, Policy
from cuda_harness.spec.scope import BufferLookup

Move = Callable[[Array], Array]

_EXPONENTIALS = {"exp", "exp2", "expm1", "sinh", "cosh"}
"""Their overflow is the one that a kernel is expected to avoid."""
_REFUSALS = {Verdict.DEVICE_ASSERT, Verdict.TIMEOUT, Verdict.HOST_ERROR, Verdict.UNWRITTEN_OUTPUT}
_SIGNS_OF_A_TIE = {Verdict.RACE, Verdict.UNWRITTEN_OUTPUT}
_POLE = 2.0**40
"""From small numbers, such a value is a division by what is zero but for rounding."""
_TRIALS = 6


def judge_for(entry: Expectation, data: Data) -> Judge:
    return SpecialJudge(entry, data) if data.is_special else Judge(entry, data)


class NoAnswer(Exception):
    """The data is not judged, for this reason."""


class Answers:
    """What the reference makes of special data. Raises `CaseError` if it cannot take it."""

    def __init__(self, data: Data) -> None:
        self._judges = [SpecialJudge(entry, data) for entry in data.scope.case.expect]

    @cached_property
    def are_partial(self) -> bool:
        return not all(judge.has_every_answer for judge in self._judges)

    def counts(self, finding: Finding) -> bool:
        """A kernel may refuse data that has no answer, and what a tie causes belongs to `ties`."""
        if finding.noted:
            return True
        if finding.verdict in _REFUSALS and self.are_partial:
            return False
        return finding.verdict not in _SIGNS_OF_A_TIE or not any(j.leaves_it_to_ties for j in self._judges)


class _Misses:
    """The elements of one field that are still taken for wrong."""

    def __init__(self, field: str, comparison: Comparison, tolerance: Tolerance, where: Array) -> None:
        self.field, self.comparison, self.tolerance, self.where = field, comparison, tolerance, where
        self.expected = comparison.expected[where].astype(complex)
        self.errors = comparison.errors(where)
        self.allowed = tolerance.allowed(self.expected)

    def pick(self, value: Array | None) -> Array:
        """The same elements of another expected value. Where there is none, they stay as they are."""
        return self.expected if value is None else field_of(value, self.field, self.where.shape)[self.where]

    def shift_to(self, value: Array | None) -> Array:
        values = wrapped(self.pick(value), self.comparison.got.dtype).astype(complex)
        return np.asarray(np.nan_to_num(np.abs(values - self.expected), posinf=0))


class SpecialJudge(Judge):
    def __init__(self, entry: Expectation, data: Data) -> None:
        self._kind = data.kind
        self._is_out_of_scale = data.kind in (DataKind.HUGE, DataKind.TINY)
        self._overflows: set[str] = set()
        """In the latest evaluation."""
        super().__init__(entry, data)

    @cached_property
    def expected(self) -> Array:
        return numbers(self._value, self.entry.value, self.scope)

    @property
    def has_every_answer(self) -> bool:
        parts = (part for part in components(self.expected) if is_float(part.dtype))
        return not self._only_seems_finite and all(np.isfinite(part).all() for part in parts)

    @property
    def leaves_it_to_ties(self) -> bool:
        return self._kind is not DataKind.TIES and self._turns_on_ties

    def _evaluate(self, buffers: BufferLookup) -> Any:
        value, self._overflows = evaluate_watched(self.entry.value, self._data, buffers)
        return value

    def _tolerance(self, comparison: Comparison) -> Tolerance:
        """The given one was chosen for basic data, so the default will do too, unless none is allowed."""
        given = super()._tolerance(comparison)
        if (dtype := comparison.stored_as) is None:
            return given
        terms = self._terms(comparison.got.size)
        floor = terms * least_kept(dtype) if self._kind is DataKind.TINY else 0.0
        if given == Tolerance():
            return Tolerance(0.0, floor)
        # The roundings in a sum of equal terms all go one way.
        rtol = default_rtol(dtype, terms) + terms * epsilon(_working_type(dtype)) / 2
        atol = default_atol(comparison.expected, rtol, dtype)
        return Tolerance(max(given.rtol, rtol), max(given.atol, atol, floor))

    def _outliers(
        self, field: str, comparison: Comparison, ignoring: Array | None
    ) -> tuple[Tolerance, Array]:
        tolerance = self._tolerance(comparison)
        bad = comparison.outliers(tolerance)
        if ignoring is not None:
            bad.T[...] &= ~ignoring.T
        for excused in (self._unanswered, self._tied, self._rounded, self._wrapped, self._overflowed):
            if bad.any():
                bad[bad] = np.logical_not(excused(_Misses(field, comparison, tolerance, bad.copy())))
        return tolerance, bad

    def _unanswered(self, misses: _Misses) -> Array | bool:
        """Where the reference has no finite answer that fits the output."""
        if self._only_seems_finite:
            return True
        if (dtype := misses.comparison.stored_as) is not None:
            return np.asarray(~(np.abs(misses.expected) <= float(float_info(dtype).max)))
        if not self._is_out_of_scale or misses.comparison.got.dtype.kind == "b":
            return np.asarray(~np.isfinite(misses.expected))
        info, unwrapped = np.iinfo(misses.comparison.got.dtype), misses.pick(self.expected)
        return np.asarray(~((unwrapped >= info.min) & (unwrapped <= info.max)))

    def _tied(self, misses: _Misses) -> Array:
        return np.asarray(np.isfinite(misses.errors) & self.leaves_it_to_ties)

    def _rounded(self, misses: _Misses) -> Array | bool:
        """Where rounding may have moved the answer as far."""
        dtype = misses.comparison.stored_as
        if not np.isfinite(misses.errors).any() or (dtype is not None and not misses.tolerance.rtol):
            return False
        if dtype is None or self._jumps_at_ties:
            return self._at_an_edge(misses)
        return np.asarray(misses.errors <= misses.allowed + self._leeway(misses, dtype))

    def _at_an_edge(self, misses: _Misses) -> Array:
        """Results that come from a float at the edge of a bin. Equal floats stay equal."""

        def shift(operation: np.ufunc, operands: tuple[float, float]) -> Array:
            values = (self._moved_by(partial(operation, operand)) for operand in operands)
            return np.asarray(np.maximum(*map(misses.shift_to, values)))

        step = 16 * epsilon(np.dtype(np.float32))
        leeway = shift(np.multiply, (1 + step, 1 - step))
        # A zero moves only if the reference does not compare with it, which any precision does exactly.
        if not self._is_out_of_scale and not shift(np.add, (1e-200, -1e-200)).any():
            leeway = np.maximum(leeway, shift(np.add, (step, -step)))
        excused = misses.errors <= misses.allowed + leeway
        if not self.has_given_tolerance:
            moved = partial(self._moved, misses.field, misses.where.shape)
            excused |= ~beyond_rounding(misses.comparison, misses.tolerance, misses.where, moved)
        return np.asarray(excused)

    def _leeway(self, misses: _Misses, dtype: DType) -> Array:
        """Enough for a variance from a sum of squares, which loses half of the digits."""
        step = max(map(_half_the_digits, (dtype, *self._float_inputs)))
        rng, inputs = np.random.default_rng(0), list[Array]()

        def jittered(part: Array) -> Array:
            inputs.append(part * (1 + step * rng.uniform(-1, 1, part.shape)))
            return inputs[-1]

        first = self._moved_by(jittered)
        chosen = misses.pick(first).real
        is_copy = np.any([np.isin(chosen, part) & (chosen != 0) for part in inputs], axis=0)
        shifts = [misses.shift_to(first)]
        shifts += (misses.shift_to(self._moved_by(jittered)) for _ in range(_TRIALS - 1))
        leeway = 2 * np.max(shifts, axis=0) + step * np.abs(misses.expected)
        if not self._float_inputs:  # Integers are rounded on their way in, and may then cancel.
            leeway += misses.tolerance.rtol * np.abs(misses.pick(self._moved_by(np.abs, "i")).astype(complex))
        if not self._float_inputs and self._kind is DataKind.CONSTANT:  # Their mean is rounded too.
            rounded = self._moved_by(
                lambda part: part * (1 + 4 * epsilon(dtype) * rng.uniform(-1, 1, part.shape)), "iu"
            )
            leeway += 4 * misses.shift_to(rounded).max()
        # Where tiny data gives zero, the reference itself has lost it, as in `exp(x) - 1`.
        is_small_by_chance = misses.expected == 0 if self._kind is DataKind.TINY else True
        leeway += self._basic_atol(misses.tolerance.rtol, dtype) * is_small_by_chance
        # An input that is only chosen, as by a sort, is not rounded, and in a narrow range the next is near.
        return np.where(is_copy & (not self._is_out_of_scale), 0, leeway)

    def _basic_atol(self, rtol: float, dtype: DType) -> float:
        """An error that basic data may have is no worse because the answer is now small."""
        atols = [0.0]
        for kind in BASIC_KINDS:
            with suppress(CaseError):
                expected = Judge(self.entry, Data(self.scope, kind)).expected
                atols += (default_atol(part, rtol, dtype) for part in components(expected))
        return max(atols)

    def _wrapped(self, misses: _Misses) -> Array | bool:
        """Where huge integers overflow in the reference itself."""
        if self._kind is not DataKind.HUGE:
            return False
        wide = self._moved_by(lambda part: part.astype(np.longdouble if part.itemsize == 8 else int), "iu")
        as_written, widened = (misses.pick(each).astype(complex) for each in (self.expected, wide))
        return wide is not None and ~np.isclose(as_written, widened, rtol=1e-6, atol=0.5)

    def _overflowed(self, misses: _Misses) -> Array | bool:
        """Where the range of floats is at fault, and not the kernel."""
        if not self._is_out_of_scale or not self._float_inputs:
            return False
        # With room for another order of operations, and without the luck of terms that cancel.
        _, overflows = self._as_a_kernel_would(lambda part: 4 * np.abs(part))
        shared = np.zeros(misses.errors.shape, np.bool_)
        if (dtype := misses.comparison.stored_as) is not None and not overflows & _EXPONENTIALS:
            shared |= np.abs(misses.pick(self._moved_by(np.abs))) > float(float_info(dtype).max)
        if self.scope.case.extremes[self._kind] is Policy.MUST_PASS:
            return shared
        narrow, own = self._as_a_kernel_would(np.asarray)
        if (overflows | own) - _EXPONENTIALS:
            return True
        # Underflow, and overflow that NumPy does not tell of, leave it about as far out as the kernel.
        near = np.maximum(misses.allowed, np.minimum(misses.errors, np.abs(misses.expected)) / 8)
        return shared if own else shared | ~(np.abs(misses.pick(narrow) - misses.expected) <= near)

    def _as_a_kernel_would(self, move: Move) -> tuple[Array | None, set[str]]:
        """The reference on floats that are not widened, and what overflowed in it."""

        def narrowed(part: Array) -> Array:
            return move(part.astype(_working_type(part.dtype)))

        value = self.expected_if(lambda _, array: with_parts(array, "f", narrowed))
        return value, set() if value is None else self._overflows

    def _moved_by(self, move: Move, kinds: str = "f") -> Array | None:
        return self.expected_if(lambda _, array: with_parts(widen(array), kinds, move))

    @cached_property
    def _float_inputs(self) -> list[DType]:
        parts = (part for name in self.sources for part in components(self._data.initial(name)))
        return [part.dtype for part in parts if is_float(part.dtype)]

    @cached_property
    def _only_seems_finite(self) -> bool:
        if self._kind not in (DataKind.ZEROS, DataKind.CONSTANT, DataKind.TIES):
            return False
        if not self.sources:  # A property such as `norm(y): 1` cannot say that a zero row has no direction.
            return self.entry.key.text not in self.subjects and self._kind is not DataKind.TIES
        parts = (np.abs(part) for part in components(self.expected) if is_float(part.dtype))
        return any(((part > _POLE) & (part < _POLE**2)).any() for part in parts)

    @cached_property
    def _jumps_at_ties(self) -> bool:
        """Whether the answer changes with which of two equal floats is taken for the larger."""
        return _differ(self._untied(1), self._untied(-1))

    @cached_property
    def _turns_on_ties(self) -> bool:
        """And with nothing but their order. A guard for a row that has no range is no tie-break."""
        return self._jumps_at_ties and not _differ(self._untied(1), self._untied(1, unevenly=True))

    def _untied(self, way: int, unevenly: bool = False) -> Array | None:
        def moved(part: Array) -> Array:
            ranks = np.arange(1, part.size + 1)
            steps = 2.0**-50 * (ranks + unevenly * (ranks // 2))[::way].reshape(part.shape)
            finite = np.where(np.isinf(part), np.copysign(1e100, part), part)
            return np.asarray(finite + np.maximum(np.abs(finite), 1e-100) * steps)

        return self._moved_by(moved)


def _differ(first: Array | None, second: Array | None) -> bool:
    if first is None or second is None:
        return False
    return not all(
        np.allclose(one.astype(complex), other.astype(complex), 1e-6, 1e-4, equal_nan=True)
        for one, other in zip(components(first), components(second), strict=True)
    )


def _working_type(dtype: DType) -> DType:
    return np.dtype(np.float64 if dtype.itemsize == 8 else np.float32)


def _half_the_digits(dtype: DType) -> float:
    return max(sqrt(128 * epsilon(_working_type(dtype))), epsilon(dtype))
