"""A search from start to end: explore, shrink each bug, then look for the pattern."""

from collections.abc import Iterable
from random import Random

from cuda_harness.search.budget import Budget, Purse, Purses
from cuda_harness.search.draws import draw
from cuda_harness.search.pattern import find_pattern
from cuda_harness.search.problem import Bug, Conclusion, Origin, Problem, Sizes
from cuda_harness.search.shrink import Shrinker, nearest_pass
from cuda_harness.search.sweep import confirm_the_summits, sweep_between, sweep_boundaries
from cuda_harness.search.trials import Symptom, Trials


def search(
    problem: Problem, budget: Budget, *, seed: int, first: Iterable[Sizes] = (), sweep: bool = True
) -> Conclusion:
    """`first` are sizes that failed before. Without `sweep`, only Hypothesis chooses new sizes."""
    trials, rng = Trials(problem, budget), Random(seed)
    purses = Purses.of(budget)
    exploring, shrinking = purses.exploring, purses.shrinking
    _replay(trials, first, exploring)
    if sweep:
        _break_ground(trials, exploring)
    left_out = sweep_boundaries(trials, exploring) if sweep else {}
    if not trials.failures:
        purses.prolong_exploring()
    draw(trials, exploring.share(0.4 if sweep else 1), rng)
    if sweep:
        sweep_between(trials, exploring, rng)
    out_of_time = sweep and exploring.lacks(trials.costs.cheapest) == "time"
    if sweep and all(symptom.excused for symptom in trials.failures):
        confirm_the_summits(trials, shrinking.share(0.5))

    shrunk: dict[Symptom, Sizes] = {}
    _shrink_all(trials, shrunk, shrinking.share(0.8))
    pattern = find_pattern(trials, purses.pattern, rng)
    # Testing the pattern may turn up another bug, or a smaller example of a known one.
    examples = len(trials.results)
    _shrink_all(trials, shrunk, shrinking)
    if pattern and len(trials.results) > examples and not pattern.agrees_with(trials.results):
        pattern = None

    return Conclusion(
        bugs=_bugs(trials),
        pattern=str(pattern) if pattern else None,
        left_out={sizes: reason for sizes, reason in left_out.items() if not trials.has_run(sizes)},
        light=trials.provisional,
        out_of_time=out_of_time,
    )


def _replay(trials: Trials, regressions: Iterable[Sizes], purse: Purse) -> None:
    """A size that failed once is worth any work, and is not charged to the search for new ones."""
    own = purse.beside(0)
    for sizes in dict.fromkeys(regressions):
        if sizes in trials.space and trials.fits_memory(sizes):
            trials.run_regardless(sizes, Origin.REGRESSION, own, thorough=True)


def _break_ground(trials: Trials, purse: Purse) -> None:
    """Run the smallest sizes, however dear a rough guess makes them look, and learn the kernel's strides."""
    anchor = trials.space.anchor
    if anchor not in trials.results and trials.fits_memory(anchor):
        trials.run_regardless(anchor, Origin.SWEEP, purse.beside(0), thorough=True)
    for result in trials.results.values():
        trials.space.add_strides(result.strides)


def _shrink_all(trials: Trials, shrunk: dict[Symptom, Sizes], purse: Purse) -> None:
    while waiting := [s for s in _worst_first(trials) if shrunk.get(s) != trials.smallest(s)]:
        Shrinker(trials, waiting[0], purse.share(1 if len(waiting) == 1 else 0.5)).shrink()
        shrunk[waiting[0]] = trials.smallest(waiting[0])


def _worst_first(trials: Trials) -> list[Symptom]:
    return sorted(trials.failures, key=lambda s: (s.excused, trials.space.order(trials.smallest(s))))


def _bugs(trials: Trials) -> list[Bug]:
    def describe(symptom: Symptom) -> Bug:
        first, smallest = trials.failures[symptom][0], trials.smallest(symptom)
        return Bug(symptom.bug, symptom.excused, first, smallest, nearest_pass(trials, smallest))

    return [describe(symptom) for symptom in _worst_first(trials)]
