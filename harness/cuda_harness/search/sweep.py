"""The planned part of exploring: boundaries, the top of each range, combinations, then every small size."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from operator import itemgetter
from random import Random

from cuda_harness.search import boundaries
from cuda_harness.search.axis import Sizes
from cuda_harness.search.budget import THOROUGH, WorkBudget
from cuda_harness.search.history import History
from cuda_harness.search.problem import Origin

_REPEATS = 300
"""After this many sizes that fail or cannot run, a walk along a range has little more to teach."""
_FORESEEN = 16
"""Sizes that are chosen by their cost before the first of them has run, so that they can run side by side."""
_SHARE_OF_BOUNDARIES = 0.7
"""Of the work for exploring. The rest is for Hypothesis, and for the sizes between."""
_A_PART = 0.3
"""Of what is left, for a pass that could use it all and so starve the next."""
_RECORD_SHARES = 4
"""Times the work for exploring, to seek a known failure: enough to repeat that with every kind of data."""
_FIRST_STEP_SHARES = 12
"""Likewise, for the sizes at which host code first launches differently."""


def sweep_boundaries(history: History, work_budget: WorkBudget) -> dict[Sizes, str]:
    """Run the essential sizes. Returns those left out, each with the budget to blame."""
    essential = _cheapest_first(history, boundaries.essential(history.space))
    _reserve_builds(history, essential, work_budget)
    within = work_budget.share(_SHARE_OF_BOUNDARIES)
    _run_the_cheap(history, essential, within)
    reach = work_budget.beside(2 * history.budget.example_work)
    _reach_the_top(history, essential, within, reach)
    _announce_the_rest(history)
    _run_all(history, essential, within)
    # The dear ones get all that is left only if that finishes them.
    _run_all(history, essential, reach.share(1 if _can_finish(history, essential, reach) else _A_PART))
    _run_the_first_steps(history, work_budget)
    _seek_known_failures(history, essential, work_budget)
    left_out = {s: _blame(history, s, within) for s in essential if not history.has_run(s)}
    _run_all(history, essential, within.share(_A_PART), thorough=True)
    return left_out


def _run_the_cheap(history: History, essential: list[Sizes], work_budget: WorkBudget) -> None:
    """Those that cost no more than an equal share, with every kind of data if that does not either."""
    fair_share, half = work_budget.work / len(essential), work_budget.share(0.5)

    def run_for(sizes: Sizes) -> tuple[Sizes, bool]:
        return sizes, history.costs_at_most(sizes, fair_share / THOROUGH)

    for start in range(0, len(essential), _FORESEEN):
        cheap = (
            each for each in essential[start : start + _FORESEEN] if history.costs_at_most(each, fair_share)
        )
        for sizes, thorough in history.announced(map(run_for, cheap), half):
            history.run(sizes, Origin.SWEEP, half, thorough=thorough)


def _reach_the_top(history: History, essential: list[Sizes], within: WorkBudget, reach: WorkBudget) -> None:
    """Most faults that begin at a large size stay from there on, so reach comes before detail."""
    milestones = _milestones(history, essential)
    _run_all(history, milestones, within.share(1 / THOROUGH))
    _run_in_turn(history, _largest(history, essential), reach)
    _run_all(history, milestones, within.share(_A_PART), thorough=True)


def _announce_the_rest(history: History) -> None:
    """What a passing test is sure to run, for workers that would idle while one example waits on another."""
    if history.failures:
        return
    space, budget = history.space, history.budget
    largest = history.forecasts(zip(_largest_passes(history), repeat(True)), _work_for_the_largest(history))
    axes = _axes_to_walk(history, 0, 1)
    lines = chain.from_iterable(boundaries.plainly_consecutive_along(space, i, budget.dense) for i in axes)
    walk = history.forecasts(zip(lines, repeat(False)), budget.work)
    history.announce(chain(largest, walk), later=True)


def sweep_between(history: History, work_budget: WorkBudget, rng: Random) -> None:
    space, budget = history.space, history.budget
    if len(space.axes) > 1:
        _run_all(history, _cheapest_first(history, boundaries.interactions(space)), work_budget.share(0.5))
        _run_mixtures(history, work_budget.share(0.5), rng)
    own = work_budget.beside(2 * budget.work)
    _sweep_ranges(history, _axes_to_walk(history, 0, 1), own)
    _sweep_ranges(history, _axes_to_walk(history, 1, 4), work_budget.beside(own.work - budget.work))
    _walk(history, boundaries.consecutive(space, budget.dense), work_budget)
    if len(space.axes) == 1:
        _run_mixtures(history, work_budget, rng)


def confirm_the_largest(history: History, work_budget: WorkBudget) -> None:
    """A fault may need both a large size and one kind of data."""
    own = work_budget.beside(_work_for_the_largest(history))
    _run_all(history, _largest_passes(history), own, thorough=True)


def _work_for_the_largest(history: History) -> float:
    return THOROUGH * history.budget.example_work * min(len(history.space.axes), 2)


def _largest_passes(history: History) -> list[Sizes]:
    """Ragged sizes show more, so they go first."""
    passes = (sizes for sizes, result in history.results.items() if result.bug is None)
    return list(dict.fromkeys(reversed(list(_largest(history, _cheapest_first(history, passes))))))


def _axes_to_walk(history: History, least: int, most: int) -> list[int]:
    """Those that are between so many walks long, the shortest first."""
    lengths = sorted((len(axis.values), i) for i, axis in enumerate(history.space.axes))
    return [i for length, i in lengths if least < length / history.budget.dense <= most]


def _run_the_first_steps(history: History, work_budget: WorkBudget) -> None:
    """A library's kernels can be so dear that a second block is past the budget for an example."""
    own = work_budget.beside(_FIRST_STEP_SHARES * history.budget.work)
    for sizes in _cheapest_first(history, set(history.first_steps)):
        is_due = (
            not history.has_run(sizes) and history.fits_memory(sizes) and not history.may_lose_a_worker(sizes)
        )
        if is_due and not own.lacks(history.costs.estimate(sizes)):
            history.run_regardless(sizes, Origin.SWEEP, own, thorough=False)


def _seek_known_failures(history: History, essential: list[Sizes], work_budget: WorkBudget) -> None:
    """A known failure can be called repaired only with every boundary run, and some of them thoroughly."""
    runnable = (sizes for sizes in essential if history.costs_at_most(sizes, history.budget.example_work))
    awaited = list(filter(history.awaited, runnable))
    work = _RECORD_SHARES * history.budget.work
    samples = [*awaited[:1], *_milestones(history, awaited)]
    _run_in_turn(history, filter(history.awaited, samples), work_budget.beside(work), thorough=True)
    if _can_finish(history, awaited, own := work_budget.beside(work)):
        _run_in_turn(history, filter(history.awaited, awaited), own)


def _can_finish(history: History, candidates: list[Sizes], work_budget: WorkBudget) -> bool:
    return sum(history.costs.estimate(s) for s in candidates if not history.has_run(s)) <= work_budget.work


def _blame(history: History, sizes: Sizes, work_budget: WorkBudget) -> str:
    if history.fits_memory(sizes) and (history.may_lose_a_worker(sizes) or work_budget.worker_losses <= 0):
        return "hangs and crashes"
    return history.obstacle(sizes, work_budget) or "work"


def _sweep_ranges(history: History, axes: list[int], work_budget: WorkBudget) -> None:
    """One after another, since a range is worth most when it is complete."""
    count = history.budget.dense
    ceiling = 12 * history.budget.work / count
    for axis in axes:
        line = filter(None, boundaries.consecutive_along(history.space, axis, count))
        _walk(history, line, work_budget, ceiling)


def _run_mixtures(history: History, work_budget: WorkBudget, rng: Random) -> None:
    count = history.budget.mixtures
    drawn = filter(None, islice(boundaries.mixtures(history.space, rng), 3 * count))
    ceiling = 8 * work_budget.work / max(1, count)
    modest = islice((sizes for sizes in drawn if history.costs_at_most(sizes, ceiling)), count)
    while not history.is_spent(work_budget) and (batch := list(islice(modest, _FORESEEN))):
        _run_all(history, batch, work_budget)


def _run_all(
    history: History, candidates: list[Sizes], work_budget: WorkBudget, thorough: bool = False
) -> None:
    announced = history.announced(zip(candidates, repeat(thorough)), work_budget)
    _run_in_turn(history, (sizes for sizes, _ in announced), work_budget, thorough)


def _run_in_turn(
    history: History, candidates: Iterable[Sizes], work_budget: WorkBudget, thorough: bool = False
) -> None:
    """Each may depend on those before it."""
    for sizes in candidates:
        if history.is_spent(work_budget):
            return
        history.run(sizes, Origin.SWEEP, work_budget, thorough=thorough)


def _walk(
    history: History, line: Iterable[Sizes], work_budget: WorkBudget, ceiling: float | None = None
) -> None:
    """Until an example would cost more than `ceiling`, or it has become repetitive."""
    in_vain = 0
    for sizes, _ in history.announced(zip(line, repeat(history.data_matters)), work_budget):
        if ceiling is not None and not history.costs_at_most(sizes, ceiling):
            return
        result = history.run(sizes, Origin.SWEEP, work_budget, thorough=history.data_matters)
        in_vain += result is None or result.bug is not None
        if history.is_spent(work_budget) or in_vain >= _REPEATS:
            return


def _milestones(history: History, candidates: list[Sizes]) -> list[Sizes]:
    """One for each factor of four in each size: the dearest that can run, which is seldom round."""
    runnable = (sizes for sizes in candidates if history.costs_at_most(sizes, history.budget.example_work))
    dearest = {tuple((size - 2).bit_length() // 2 for size in sizes): sizes for sizes in runnable}
    return _cheapest_first(history, dearest.values())


def _largest(history: History, candidates: list[Sizes]) -> Iterator[Sizes]:
    """The largest that can run: in each size, then in bytes. Each is chosen once those before it have run."""

    def runnable() -> list[Sizes]:
        affordable = (s for s in candidates if history.costs_at_most(s, history.budget.example_work))
        return [sizes for sizes in affordable if not history.space[sizes].refused]

    axes = range(len(history.space.axes))
    for axis in axes:
        yield from sorted(runnable(), key=itemgetter(axis), reverse=True)[:1]
    yield from sorted(runnable(), key=history.space.order)[-1:]
    # A range often ends on a round number, where the last block is whole.
    for axis in axes:
        yield from sorted((s for s in runnable() if s[axis] % 32), key=itemgetter(axis), reverse=True)[:1]


def _cheapest_first(history: History, candidates: Iterable[Sizes]) -> list[Sizes]:
    def guess(sizes: Sizes) -> tuple[int, int, Sizes]:
        probe = history.space[sizes]
        return 0 if probe.refused else probe.work, probe.nbytes, sizes

    return sorted(candidates, key=guess)


def _reserve_builds(history: History, candidates: list[Sizes], work_budget: WorkBudget) -> None:
    """Where sizes are compiled in, spread the builds over the range, or the smallest would take them all."""
    runnable = (sizes for sizes in candidates if history.costs_at_most(sizes, work_budget.work))
    builds = list(dict.fromkeys(history.space[sizes].build for sizes in runnable))
    spare = work_budget.builds - len(history.builds)
    if len(builds) > spare > 1:
        history.builds.update(builds[i * (len(builds) - 1) // (spare - 1)] for i in range(spare))
