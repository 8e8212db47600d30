"""Runs examples within the budget, once each, and remembers what they showed."""

from collections.abc import Hashable
from typing import NamedTuple

from cuda_harness.search.budget import THOROUGH, Budget, Purse
from cuda_harness.search.costs import Costs, within
from cuda_harness.search.problem import Origin, Problem, Result, Sizes
from cuda_harness.search.space import Space


class Symptom(NamedTuple):
    """An excused failure and an unexcused one are never the same, so neither shrinks into the other."""

    bug: Hashable
    excused: bool


def symptom_of(result: Result | None) -> Symptom | None:
    return None if result is None or result.bug is None else Symptom(result.bug, result.excused)


class Trials:
    def __init__(self, problem: Problem, budget: Budget) -> None:
        self.space = Space(problem)
        self.budget = budget
        self.costs = Costs(self.space)
        self.awaited = problem.awaited
        self.results: dict[Sizes, Result] = {}
        """Every pass and failure. A failure is never run again, so a flaky one cannot vanish."""
        self.provisional: set[Sizes] = set()
        """Passes that have had only a light run."""
        self.failures: dict[Symptom, list[Sizes]] = {}
        """In the order found."""
        self.data_matters = False
        """A light run would have missed one of the failures."""
        self.builds: set[Hashable] = set()
        self.mishaps: list[Sizes] = []
        """Failures that took far more than an example may: hangs and crashes."""
        self._inconclusive: set[Sizes] = set()
        self._run = problem.run

    def run(self, sizes: Sizes, origin: Origin, purse: Purse, *, thorough: bool = True) -> Result | None:
        """The result, remembered or new; None if a budget is in the way."""
        if sizes in self.results and not (thorough and sizes in self.provisional):
            return self.results[sizes]
        exploring = origin in (Origin.SWEEP, Origin.HYPOTHESIS)
        if sizes in self._inconclusive or (exploring and self.invites_mishap(sizes)):
            return None
        if self.obstacle(sizes, purse, THOROUGH if thorough else 1):
            return None
        return self.run_regardless(sizes, origin, purse, thorough=thorough)

    def run_regardless(self, sizes: Sizes, origin: Origin, purse: Purse, *, thorough: bool) -> Result | None:
        result = self._run(sizes, origin, thorough)
        probe, runs = self.space[sizes], THOROUGH if thorough else 1
        self.builds.add(probe.build)
        self._charge(sizes, result, purse)
        if result.skipped:
            self.costs.note_too_large(sizes)
            return None
        if sizes not in self.mishaps and not probe.refused:
            # An unexcused failure ends a thorough run early, most often after its first kind of data.
            self.costs.note(sizes, result, runs if result.bug is None or result.excused else 1)
        if result.inconclusive:
            self._inconclusive.add(sizes)
            return None
        self.results[sizes] = result
        self.provisional.discard(sizes)
        if symptom := symptom_of(result):
            self.failures.setdefault(symptom, []).append(sizes)
            self.data_matters |= result.needs_thorough
        elif not thorough:
            self.provisional.add(sizes)
        return result

    def has_run(self, sizes: Sizes) -> bool:
        return sizes in self.results or sizes in self._inconclusive

    def _charge(self, sizes: Sizes, result: Result, purse: Purse) -> None:
        """A hang or a crash is counted apart: charged as work, the first would end the search."""
        if result.bug is not None and result.work > 2 * THOROUGH * self.budget.example_work:
            self.mishaps.append(sizes)
            purse.spend(min(self.space[sizes].work, self.budget.example_work), mishap=True)
        else:
            purse.spend(result.work, mishap=False)

    def invites_mishap(self, sizes: Sizes) -> bool:
        return len(self.mishaps) >= self.budget.mishaps and any(within(m, sizes) for m in self.mishaps)

    def obstacle(self, sizes: Sizes, purse: Purse, runs: int = 1) -> str | None:
        """The budget that keeps these sizes from running, if one does."""
        if not self.fits_memory(sizes):
            return "memory"
        if self.space[sizes].build not in self.builds and len(self.builds) >= purse.builds:
            return "builds"
        work = self.costs.estimate(sizes)
        return "work" if work > self.budget.example_work else purse.lacks(runs * work)

    def is_spent(self, purse: Purse) -> bool:
        """Whether it has too little left for even the cheapest example."""
        return purse.lacks(max(1, self.costs.cheapest)) is not None

    def fits_memory(self, sizes: Sizes) -> bool:
        probe = self.space[sizes]
        return probe.refused or probe.nbytes <= self.budget.memory

    def costs_at_most(self, sizes: Sizes, work: float) -> bool:
        return self.fits_memory(sizes) and self.costs.estimate(sizes) <= min(work, self.budget.example_work)

    def smallest(self, symptom: Symptom) -> Sizes:
        return min(self.failures[symptom], key=self.space.order)
