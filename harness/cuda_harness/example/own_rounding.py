"""Before a near miss is called wrong: how far other rounding moves the kernel's own results."""

from collections.abc import Callable, Mapping

import numpy as np

from cuda_harness.backends.protocol import Rounding
from cuda_harness.example.comparison import Comparison
from cuda_harness.example.dtypes import Array, components, is_float, widen
from cuda_harness.example.tolerance import Tolerance, epsilon, root_mean_square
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

    def __init__(self, comparison: Comparison, tolerance: Tolerance, least_near: float) -> None:
        self.where = comparison.outliers(tolerance)
        self.errors = comparison.errors(self.where)
        self.dtype = comparison.stored_as
        expected = comparison.expected[self.where]
        self.allowed = tolerance.allowed(expected)
        self.near = _NEAR * np.maximum(np.abs(expected), root_mean_square(comparison.expected)) + least_near
        self.leeway = np.zeros(self.errors.shape)
        self._typical_shifts: list[float] = []

    def widen_by(self, usual: Array, shaken: Array) -> None:
        shift = np.abs(widen(shaken[self.where]) - widen(usual[self.where]))
        shift = np.where(shift <= 8 * self.near, shift, 0)  # Any more, and it took another path.
        self.leeway = np.maximum(self.leeway, _MARGIN * shift)
        self._typical_shifts.append(root_mean_square(shift))

    @property
    def are_explained(self) -> bool:
        """One element may be unlucky. All of them together are off by more only if the formula is."""
        excess = self.errors - self.allowed
        typical_shift = root_mean_square(np.array(self._typical_shifts))
        return bool((excess <= self.leeway).all()) and root_mean_square(excess) <= typical_shift

    @property
    def are_hopeless(self) -> bool:
        return bool(self.leeway.any() and self.errors.max() > 4 * (self.allowed + self.leeway).max())


def explanation(judge: Judge, final: Mapping[str, Array], rerun: Rerun) -> Finding | None:
    """A note, if rounding at the output's precision explains every miss. A given tolerance is a promise."""
    if judge.has_given_tolerance:
        return None
    fields = [_Misses(*each, _rounding_of_inputs(judge)) for each in judge.comparisons(final)]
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
            worst = max(each.errors.max() for each in missed)
            message = f"{judge.label} is off by up to {worst:.2g}, "
            message += f"which the kernel's own float{bits} rounding explains"
            return Finding(Verdict.WRONG_VALUE, message, buffer=next(iter(judge.subjects)), noted=True)
    return None


def _rounding_of_inputs(judge: Judge) -> float:
    """A miss as small as this is near even where the answer cancels, as one value's variance does."""
    parts = (
        part for name in judge.sources for part in components(judge.initial(name)) if is_float(part.dtype)
    )
    return max(
        (32 * min(epsilon(part.dtype), 2**-23) * root_mean_square(part) for part in parts), default=0.0
    )


def _selected(judge: Judge, final: Mapping[str, Array] | None) -> list[Array]:
    return [] if final is None else [comparison.got for comparison, _ in judge.comparisons(final)]
