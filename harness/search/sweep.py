"""The planned part of exploring: boundaries, their combinations, then every small size."""

from collections.abc import Iterable
from itertools import islice
from random import Random

from harness.search import boundaries
from harness.search.budget import THOROUGH, Purse
from harness.search.problem import Origin, Sizes
from harness.search.trials import Trials


def sweep_boundaries(trials: Trials, purse: Purse) -> dict[Sizes, str]:
    """Run the essential sizes, cheapest first. Returns those left out, each with the budget to blame."""
    essential = _cheapest_first(trials, boundaries.essential(trials.space))
    _reserve_builds(trials, essential, purse)
    fair_share = purse.work / (2 * len(essential))
    for sizes in essential:
        if trials.costs_at_most(sizes, fair_share):
            trials.run(
                sizes, Origin.SWEEP, purse, thorough=trials.costs_at_most(sizes, fair_share / THOROUGH)
            )
    # Most faults that begin at a large size stay from there on, so reach comes before detail.
    _run_all(trials, _milestones(trials, essential), purse)
    _run_all(trials, essential, purse)
    left_out = {s: trials.obstacle(s, purse) or "work" for s in essential if s not in trials.results}
    _run_all(trials, essential, purse.share(0.7), thorough=True)
    return left_out


def sweep_between(trials: Trials, purse: Purse, rng: Random) -> None:
    space, budget = trials.space, trials.budget
    _run_all(trials, _cheapest_first(trials, boundaries.interactions(space)), purse.share(0.25))
    if len(space.axes) > 1:
        _run_mixtures(trials, purse.share(0.2), rng)
    _run_all(trials, boundaries.consecutive(space, budget.dense), purse)
    if len(space.axes) == 1:
        _run_mixtures(trials, purse, rng)


def _run_mixtures(trials: Trials, purse: Purse, rng: Random) -> None:
    count = trials.budget.mixtures
    drawn = filter(None, islice(boundaries.mixtures(trials.space, rng), 3 * count))
    ceiling = 8 * purse.work / max(1, count)
    _run_all(trials, islice((s for s in drawn if trials.costs_at_most(s, ceiling)), count), purse)


def _run_all(trials: Trials, candidates: Iterable[Sizes], purse: Purse, *, thorough: bool = False) -> None:
    for sizes in candidates:
        if purse.lacks:
            return
        trials.run(sizes, Origin.SWEEP, purse, thorough=thorough)


def _milestones(trials: Trials, candidates: list[Sizes]) -> list[Sizes]:
    """One for each factor of four in each size: the dearest that can run, which is seldom round."""
    runnable = (sizes for sizes in candidates if trials.costs_at_most(sizes, trials.budget.example_work))
    dearest = {tuple((size - 2).bit_length() // 2 for size in sizes): sizes for sizes in runnable}
    return _cheapest_first(trials, dearest.values())


def _cheapest_first(trials: Trials, candidates: Iterable[Sizes]) -> list[Sizes]:
    def guess(sizes: Sizes) -> tuple[int, int, Sizes]:
        probe = trials.space[sizes]
        return 0 if probe.refused else probe.work, probe.nbytes, sizes

    return sorted(candidates, key=guess)


def _reserve_builds(trials: Trials, candidates: list[Sizes], purse: Purse) -> None:
    """Where sizes are compiled in, spread the builds over the range, or the smallest would take them all."""
    runnable = (sizes for sizes in candidates if trials.costs_at_most(sizes, purse.work))
    builds = list(dict.fromkeys(trials.space[sizes].build for sizes in runnable))
    spare = purse.builds - len(trials.builds)
    if len(builds) > spare > 1:
        trials.builds.update(builds[i * (len(builds) - 1) // (spare - 1)] for i in range(spare))
