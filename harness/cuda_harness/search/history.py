"""Runs examples within the budget, once each, and remembers what they showed."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice, product
from math import prod
from operator import le
from typing import NamedTuple

from cuda_harness.search.axis import Sizes
from cuda_harness.search.budget import THOROUGH, Budget, WorkBudget
from cuda_harness.search.problem import Forecast, Origin, Problem, Result
from cuda_harness.search.space import Space

_BATCH = 128
_SMALL_SPACE = 5000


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


class Symptom(NamedTuple):
    """An excused failure and an unexcused one are never the same, so neither shrinks into the other."""

    bug: Hashable
    excused: bool


def symptom_of(result: Result | None) -> Symptom | None:
    return None if result is None or result.bug is None else Symptom(result.bug, result.excused)


class History:
    def __init__(self, problem: Problem, budget: Budget) -> None:
        self.space = Space(problem)
        self.budget = budget
        self.costs = Costs(self.space)
        self.awaited = problem.awaited
        self.first_steps = problem.first_steps
        self.results: dict[Sizes, Result] = {}
        """Every pass and failure. A failure is never run again, so a flaky one cannot vanish."""
        self.provisional: set[Sizes] = set()
        """Passes that have had only a light run."""
        self.failures: dict[Symptom, list[Sizes]] = {}
        """In the order found."""
        self.data_matters = False
        """A light run would have missed one of the failures."""
        self.builds: set[Hashable] = set()
        self.worker_losses: list[Sizes] = []
        """Failures that took far more than an example may: hangs and crashes."""
        self._inconclusive: set[Sizes] = set()
        self._run, self._expect = problem.run, problem.expect

    def run(
        self, sizes: Sizes, origin: Origin, work_budget: WorkBudget, *, thorough: bool = True
    ) -> Result | None:
        """The result, remembered or new; None if a budget is in the way."""
        if sizes in self.results and not (thorough and sizes in self.provisional):
            return self.results[sizes]
        if sizes in self._inconclusive or (origin.explores and self.may_lose_a_worker(sizes)):
            return None
        if self.obstacle(sizes, work_budget, THOROUGH if thorough else 1):
            return None
        return self.run_regardless(sizes, origin, work_budget, thorough=thorough)

    def announced(
        self, runs: Iterable[tuple[Sizes, bool]], work_budget: WorkBudget
    ) -> Iterator[tuple[Sizes, bool]]:
        """The same, with word sent ahead of each batch. Each has a flag for a thorough run."""
        remaining = iter(runs)
        while batch := list(islice(remaining, _BATCH)):
            self.announce(self.forecasts(batch, work_budget.work))
            yield from batch

    def announce(self, forecasts: Iterable[Forecast], later: bool = False) -> None:
        self._expect(forecasts, later)

    def forecasts(self, runs: Iterable[tuple[Sizes, bool]], work: float) -> Iterator[Forecast]:
        """Of those that are due, until one is more than `work` pays for."""
        for sizes, thorough in runs:
            is_due = not self.has_run(sizes) or (thorough and sizes in self.provisional)
            if is_due and (light := self.costs.estimate(sizes)) <= self.budget.example_work:
                if (work := work - (cost := light * (THOROUGH if thorough else 1))) < 0:
                    return
                yield Forecast(sizes, thorough, cost)

    def run_regardless(
        self, sizes: Sizes, origin: Origin, work_budget: WorkBudget, *, thorough: bool
    ) -> Result | None:
        result = self._run(sizes, origin, thorough)
        probe, runs = self.space[sizes], THOROUGH if thorough else 1
        self.builds.add(probe.build)
        self._charge(sizes, result, work_budget)
        if result.skipped:
            self.costs.note_too_large(sizes)
            return None
        if sizes not in self.worker_losses and not probe.refused:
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

    @property
    def failed(self) -> dict[Sizes, bool]:
        return {sizes: result.bug is not None for sizes, result in self.results.items()}

    def has_run(self, sizes: Sizes) -> bool:
        return sizes in self.results or sizes in self._inconclusive

    def has_run_everything(self) -> bool:
        values = [axis.values for axis in self.space.axes]
        if prod(map(len, values)) > _SMALL_SPACE:
            return False
        return all(sizes in self.results for sizes in filter(self.space.probe, product(*values)))

    def _charge(self, sizes: Sizes, result: Result, work_budget: WorkBudget) -> None:
        """A hang or a crash is counted apart: charged as work, the first would end the search."""
        if result.bug is not None and result.work > 2 * THOROUGH * self.budget.example_work:
            self.worker_losses.append(sizes)
            work_budget.spend(min(self.space[sizes].work, self.budget.example_work), lost_worker=True)
        else:
            work_budget.spend(result.work + result.overtime, lost_worker=False)

    def may_lose_a_worker(self, sizes: Sizes) -> bool:
        return len(self.worker_losses) >= self.budget.worker_losses and any(
            within(m, sizes) for m in self.worker_losses
        )

    def obstacle(self, sizes: Sizes, work_budget: WorkBudget, runs: int = 1) -> str | None:
        """The budget that keeps these sizes from running, if one does."""
        if not self.fits_memory(sizes):
            return "memory"
        if self.space[sizes].build not in self.builds and len(self.builds) >= work_budget.builds:
            return "builds"
        work = self.costs.estimate(sizes)
        return "work" if work > self.budget.example_work else work_budget.lacks(runs * work)

    def is_spent(self, work_budget: WorkBudget) -> bool:
        """Whether it has too little left for even the cheapest example."""
        return work_budget.lacks(max(1, self.costs.cheapest)) is not None

    def fits_memory(self, sizes: Sizes) -> bool:
        probe = self.space[sizes]
        return probe.refused or probe.nbytes <= self.budget.memory

    def costs_at_most(self, sizes: Sizes, work: float) -> bool:
        return self.fits_memory(sizes) and self.costs.estimate(sizes) <= min(work, self.budget.example_work)

    def smallest(self, symptom: Symptom) -> Sizes:
        return min(self.failures[symptom], key=self.space.order)
