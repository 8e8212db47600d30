"""Predicts the work of a run: the probe's guess, corrected by what similar sizes really took."""

from operator import le
from typing import NamedTuple

from cuda_harness.search.problem import Result, Sizes
from cuda_harness.search.space import Space


def _magnitudes(sizes: Sizes) -> Sizes:
    return tuple(map(int.bit_length, sizes))


def within(inner: Sizes, outer: Sizes) -> bool:
    return all(map(le, inner, outer))


class _Cost(NamedTuple):
    """Of a light run."""

    work: int
    ratio_to_guess: float
    capped_work: int


class Costs:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._seen: dict[Sizes, _Cost] = {}
        """By the magnitudes of the sizes."""
        self._too_large: list[Sizes] = []
        self.cheapest = 0
        """The least work that a run has taken."""

    def note(self, sizes: Sizes, result: Result, runs: int) -> None:
        work, capped = result.work // runs, result.capped_work // runs
        self.cheapest = min(self.cheapest, work) if self._seen else work
        self._seen[_magnitudes(sizes)] = _Cost(
            work, (work - capped) / max(1, self._space[sizes].work), capped
        )

    def note_too_large(self, sizes: Sizes) -> None:
        self._too_large.append(sizes)

    def estimate(self, sizes: Sizes) -> float:
        """Of a light run."""
        probe = self._space[sizes]
        if probe.refused:
            return 0
        if self._too_large and any(within(skipped, sizes) for skipped in self._too_large):
            return float("inf")
        magnitudes = _magnitudes(sizes)
        like = self._seen.get(magnitudes) or self._dearest_within(magnitudes)
        return probe.work * like.ratio_to_guess + like.capped_work

    def _dearest_within(self, magnitudes: Sizes) -> _Cost:
        smaller = (seen for key, seen in self._seen.items() if within(key, magnitudes))
        return max(smaller, default=_Cost(0, 1, 0))
