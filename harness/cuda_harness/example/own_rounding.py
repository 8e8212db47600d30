"""Before a near miss is called wrong: how far other rounding moves the kernel's own results."""

from collections.abc import Callable, Mapping

import numpy as np

from cuda_harness.backends.protocol import Rounding
from cuda_harness.example.comparison import Comparison
from cuda_harness.example.dtypes import Array, widen
from cuda_harness.example.tolerance import Tolerance
from cuda_harness.example.values import Judge
from cuda_harness.findings import Finding, Verdict

Rerun = Callable[[Rounding | None], Mapping[str, Array] | None]
"""Gives the buffers after an emulation with that rounding, if it ends well."""

STEPS_ALLOWED = 2**33
_NEAR = 0.02
"""Of the size of the values. A method that loses more than this to rounding is at fault."""
_TRIALS = 16
_FAIR_TRIALS = 3
_MARGIN = 3
"""A GPU fuses operations and has coarser approximations, and a few trials do not find the largest shift."""


class _Misses:
    """The elements of one field that are outside the tolerance."""

    def __init__(self, comparison: Comparison, tolerance: Tolerance) -> None:
        self.where = comparison.outliers(tolerance)
        self.errors = comparison.errors(self.where)
        self.dtype = comparison.stored_as
        expected = comparison.expected[self.where]
        self.allowed = tolerance.allowed(expected)
        typical = tolerance.atol / tolerance.rtol if tolerance.rtol else 0
        self.near = _NEAR * np.maximum(np.abs(expected), max(typical, 1))
        self.leeway = np.zeros(self.errors.shape)

    def widen_by(self, usual: Array, shaken: Array) -> None:
        shift = np.abs(widen(shaken[self.where]) - widen(usual[self.where]))
        self.leeway = np.maximum(self.leeway, np.where(shift <= 4 * self.near, _MARGIN * shift, 0))

    @property
    def are_explained(self) -> bool:
        return bool((self.errors <= self.allowed + self.leeway).all())

    @property
    def are_hopeless(self) -> bool:
        return bool(self.errors.max(initial=0) > 4 * (self.allowed + self.leeway).max(initial=0))


def explanation(judge: Judge, final: Mapping[str, Array], rerun: Rerun) -> Finding | None:
    """A note, if rounding at the output's precision explains every miss. A given tolerance is a promise."""
    if judge.has_given_tolerance:
        return None
    fields = [_Misses(*each) for each in judge.comparisons(final)]
    missed = [each for each in fields if each.errors.size]
    if not missed or any(each.dtype is None or not (each.errors <= each.near).all() for each in missed):
        return None
    bits = 64 if any(each.dtype == np.float64 for each in missed) else 32
    if not (usual := _selected(judge, rerun(None))):
        return None
    for trial in range(_TRIALS):
        if trial >= _FAIR_TRIALS and any(each.are_hopeless for each in missed):
            break
        for misses, *results in zip(
            fields, usual, _selected(judge, rerun(Rounding(bits, trial))), strict=False
        ):
            if all(each.shape == misses.where.shape for each in results):
                misses.widen_by(*results)
        if all(each.are_explained for each in missed):
            message = f"{judge.label} is outside the tolerance, but no further than the kernel's own"
            worst = {"worst": f"off by {max(each.errors.max() for each in missed):.2g}"}
            message += f" float{bits} rounding moves it"
            return Finding(Verdict.WRONG_VALUE, message, (), worst, next(iter(judge.subjects)), noted=True)
    return None


def _selected(judge: Judge, final: Mapping[str, Array] | None) -> list[Array]:
    return [] if final is None else [comparison.got for comparison, _ in judge.comparisons(final)]
