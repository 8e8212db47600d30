"""Predicts the work of a run: the probe's guess, corrected by what similar sizes really took."""

from operator import le

from harness.search.problem import Sizes
from harness.search.space import Space


def _magnitudes(sizes: Sizes) -> Sizes:
    return tuple(size.bit_length() for size in sizes)


def within(inner: Sizes, outer: Sizes) -> bool:
    return all(map(le, inner, outer))


class Costs:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._seen: dict[Sizes, tuple[int, float]] = {}
        """By the magnitudes of the sizes: the work of a light run, and its ratio to the guess."""
        self._too_large: list[Sizes] = []

    def note(self, sizes: Sizes, work: int) -> None:
        self._seen[_magnitudes(sizes)] = work, work / max(1, self._space[sizes].work)

    def note_too_large(self, sizes: Sizes) -> None:
        self._too_large.append(sizes)

    def estimate(self, sizes: Sizes) -> float:
        """Of a light run."""
        probe = self._space[sizes]
        if probe.refused:
            return 0
        if any(within(skipped, sizes) for skipped in self._too_large):
            return float("inf")
        magnitudes = _magnitudes(sizes)
        _, ratio = self._seen.get(magnitudes) or self._dearest_within(magnitudes)
        return probe.work * ratio

    def _dearest_within(self, magnitudes: Sizes) -> tuple[int, float]:
        return max((seen for key, seen in self._seen.items() if within(key, magnitudes)), default=(0, 1.0))
