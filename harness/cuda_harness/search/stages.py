"""A search from start to end: explore, shrink each bug, then look for the pattern."""

from collections.abc import Iterable
from random import Random

from cuda_harness.search.axis import Sizes
from cuda_harness.search.budget import Budget, StageBudgets, WorkBudget
from cuda_harness.search.formula import Formula
from cuda_harness.search.history import History, Symptom, symptom_of
from cuda_harness.search.pattern import find_pattern
from cuda_harness.search.problem import Bug, Conclusion, Origin, Problem
from cuda_harness.search.shrink import Shrinker, nearest_pass
from cuda_harness.search.sweep import confirm_the_largest, sweep_between, sweep_boundaries

_FEW = 8
_SHARE_OF_DRAWS = 0.4
"""Of what the boundaries leave. The rest is for the sizes between."""


def search(
    problem: Problem, budget: Budget, *, seed: int, first: Iterable[Sizes] = (), sweep: bool = True
) -> Conclusion:
    """`first` are sizes that failed before. Without `sweep`, only Hypothesis chooses new sizes."""
    history, rng = History(problem, budget), Random(seed)
    budgets = StageBudgets.of(budget)
    exploring, shrinking = budgets.exploring, budgets.shrinking
    _replay(history, first, exploring)
    if sweep:
        _run_the_smallest(history, exploring)
    left_out = sweep_boundaries(history, exploring) if sweep else {}
    if not history.failures:
        budgets.prolong_exploring()
    if history.provisional or not history.has_run_everything():
        # Imported late: that takes longer than a small search, and helpers can work meanwhile.
        from cuda_harness.search.draws import draw

        draw(history, exploring.share(_SHARE_OF_DRAWS if sweep else 1), rng)
    if sweep:
        sweep_between(history, exploring, rng)
    out_of_time = sweep and exploring.lacks(history.costs.cheapest) == "time"
    if sweep and all(symptom.excused for symptom in history.failures):
        confirm_the_largest(history, shrinking.share(0.5))

    pattern = _shrink_and_fit(history, budgets, rng)
    return Conclusion(
        bugs=_bugs(history),
        pattern=pattern,
        left_out={sizes: reason for sizes, reason in left_out.items() if not history.has_run(sizes)},
        light=history.provisional,
        out_of_time=out_of_time,
        boundary_passes=_boundary_passes(history),
    )


def follow_up(problem: Problem, budget: Budget, *, seed: int, first: Iterable[Sizes]) -> Conclusion:
    """A search that explores nothing, for failures that are already known to lie at `first`."""
    history, budgets = History(problem, budget), StageBudgets.of(budget)
    _replay(history, first, budgets.exploring)
    _run_the_smallest(history, budgets.exploring)
    pattern = _shrink_and_fit(history, budgets, Random(seed))
    return Conclusion(_bugs(history), pattern, {})


def smallest_like(problem: Problem, budget: Budget, failure: Sizes) -> Sizes:
    """The smallest sizes found that show the same bug, for the work of exploring."""
    history, work_budget = History(problem, budget), StageBudgets.of(budget).exploring
    symptom = symptom_of(history.run_regardless(failure, Origin.SHRINK, work_budget, thorough=True))
    assert symptom is not None
    Shrinker(history, symptom, work_budget).shrink()
    return history.smallest(symptom)


def _shrink_and_fit(history: History, budgets: StageBudgets, rng: Random) -> Formula | None:
    shrunk: dict[Symptom, Sizes] = {}
    _shrink_all(history, shrunk, budgets.shrinking.share(0.8))
    pattern = find_pattern(history, budgets.pattern, rng)
    # Testing the pattern may turn up another bug, or a smaller example of a known one.
    examples = len(history.results)
    _shrink_all(history, shrunk, budgets.shrinking)
    if pattern and len(history.results) > examples and not pattern.agrees_with(history.failed):
        return None
    return pattern


def _boundary_passes(history: History) -> dict[Sizes, float]:
    rungs = [set(axis.rungs) for axis in history.space.axes]
    passes = [sizes for sizes, result in history.results.items() if result.bug is None]
    on_rungs = [sizes for sizes in passes if all(map(set.__contains__, rungs, sizes))]
    return {sizes: history.costs.estimate(sizes) for sizes in (on_rungs if len(on_rungs) >= _FEW else passes)}


def _replay(history: History, regressions: Iterable[Sizes], work_budget: WorkBudget) -> None:
    """A size that failed once is worth any work, and is not charged to the search for new ones."""
    own = work_budget.beside(0)
    for sizes in dict.fromkeys(regressions):
        if sizes in history.space and history.fits_memory(sizes):
            history.run_regardless(sizes, Origin.REGRESSION, own, thorough=True)


def _run_the_smallest(history: History, work_budget: WorkBudget) -> None:
    """Run the smallest sizes, however dear a rough guess makes them look, and learn the kernel's strides."""
    anchor = history.space.anchor
    if anchor not in history.results and history.fits_memory(anchor):
        history.run_regardless(anchor, Origin.SWEEP, work_budget.beside(0), thorough=True)
    for result in history.results.values():
        history.space.add_strides(result.strides)


def _shrink_all(history: History, shrunk: dict[Symptom, Sizes], work_budget: WorkBudget) -> None:
    while waiting := [s for s in _worst_first(history) if shrunk.get(s) != history.smallest(s)]:
        Shrinker(history, waiting[0], work_budget.share(1 if len(waiting) == 1 else 0.5)).shrink()
        shrunk[waiting[0]] = history.smallest(waiting[0])


def _worst_first(history: History) -> list[Symptom]:
    return sorted(history.failures, key=lambda s: (s.excused, history.space.order(history.smallest(s))))


def _bugs(history: History) -> list[Bug]:
    def describe(symptom: Symptom) -> Bug:
        first, smallest = history.failures[symptom][0], history.smallest(symptom)
        return Bug(symptom.bug, symptom.excused, first, smallest, nearest_pass(history, smallest))

    return [describe(symptom) for symptom in _worst_first(history)]
