"""The planned part of exploring: boundaries, the top of each range, combinations, then every small size."""

from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from operator import itemgetter
from random import Random

from cuda_harness.search import boundaries
from cuda_harness.search.budget import THOROUGH, Purse
from cuda_harness.search.problem import Origin, Sizes
from cuda_harness.search.trials import Trials

_REPEATS = 300
"""After this many sizes that fail or cannot run, a walk along a range has little more to teach."""
_RECORD_SHARES = 4


def sweep_boundaries(trials: Trials, purse: Purse) -> dict[Sizes, str]:
    """Run the essential sizes. Returns those left out, each with the budget to blame."""
    essential = _cheapest_first(trials, boundaries.essential(trials.space))
    _reserve_builds(trials, essential, purse)
    within = purse.share(0.7)
    fair_share = within.work / len(essential)
    cheap = within.share(0.5)
    for sizes in essential:
        if trials.costs_at_most(sizes, fair_share):
            thorough = trials.costs_at_most(sizes, fair_share / THOROUGH)
            trials.run(sizes, Origin.SWEEP, cheap, thorough=thorough)
    # Most faults that begin at a large size stay from there on, so reach comes before detail.
    milestones = _milestones(trials, essential)
    _run_all(trials, milestones, within.share(0.25))
    reach = purse.beside(2 * trials.budget.example_work)
    _run_all(trials, _summits(trials, essential), reach)
    _run_all(trials, milestones, within.share(0.3), thorough=True)
    _run_all(trials, essential, within)
    _run_all(trials, essential, reach.share(1 if _can_finish(trials, essential, reach) else 0.3))
    _settle_the_record(trials, essential, purse)
    left_out = {s: _blame(trials, s, within) for s in essential if not trials.has_run(s)}
    _run_all(trials, essential, within.share(0.3), thorough=True)
    return left_out


def sweep_between(trials: Trials, purse: Purse, rng: Random) -> None:
    space, budget = trials.space, trials.budget
    if len(space.axes) > 1:
        _run_all(trials, _cheapest_first(trials, boundaries.interactions(space)), purse.share(0.5))
        _run_mixtures(trials, purse.share(0.5), rng)
    lengths = sorted((len(axis.values), i) for i, axis in enumerate(space.axes))
    short = [i for length, i in lengths if length <= budget.dense]
    middling = [i for length, i in lengths if budget.dense < length <= 4 * budget.dense]
    own = purse.beside(2 * budget.work)
    _sweep_ranges(trials, short, own)
    _sweep_ranges(trials, middling, purse.beside(own.work - budget.work))
    _run_until_repetitive(trials, boundaries.consecutive(space, budget.dense), purse)
    if len(space.axes) == 1:
        _run_mixtures(trials, purse, rng)


def confirm_the_summits(trials: Trials, purse: Purse) -> None:
    """A fault may need both a large size and one kind of data. Ragged summits show more, so they go first."""
    work = THOROUGH * trials.budget.example_work * min(len(trials.space.axes), 2)
    passes = _cheapest_first(
        trials, (sizes for sizes, result in trials.results.items() if result.bug is None)
    )
    _run_all(trials, reversed(list(_summits(trials, passes))), purse.beside(work), thorough=True)


def _settle_the_record(trials: Trials, essential: list[Sizes], purse: Purse) -> None:
    """A known failure can be called repaired only with every boundary run, and some of them thoroughly."""
    runnable = (sizes for sizes in essential if trials.costs_at_most(sizes, trials.budget.example_work))
    awaited = list(filter(trials.awaited, runnable))
    work = _RECORD_SHARES * trials.budget.work
    samples = [*awaited[:1], *_milestones(trials, awaited)]
    _run_all(trials, filter(trials.awaited, samples), purse.beside(work), thorough=True)
    if _can_finish(trials, awaited, own := purse.beside(work)):
        _run_all(trials, filter(trials.awaited, awaited), own)


def _can_finish(trials: Trials, candidates: list[Sizes], purse: Purse) -> bool:
    return sum(trials.costs.estimate(s) for s in candidates if not trials.has_run(s)) <= purse.work


def _blame(trials: Trials, sizes: Sizes, purse: Purse) -> str:
    if trials.fits_memory(sizes) and (trials.invites_mishap(sizes) or purse.mishaps <= 0):
        return "hangs and crashes"
    return trials.obstacle(sizes, purse) or "work"


def _sweep_ranges(trials: Trials, axes: list[int], purse: Purse) -> None:
    """One after another, since a range is worth most when it is complete."""
    count = trials.budget.dense
    ceiling = 12 * trials.budget.work / count
    for axis in axes:
        line = filter(None, boundaries.consecutive_along(trials.space, axis, count))
        _run_until_repetitive(trials, takewhile(lambda s: trials.costs_at_most(s, ceiling), line), purse)


def _run_mixtures(trials: Trials, purse: Purse, rng: Random) -> None:
    count = trials.budget.mixtures
    drawn = filter(None, islice(boundaries.mixtures(trials.space, rng), 3 * count))
    ceiling = 8 * purse.work / max(1, count)
    _run_all(trials, islice((s for s in drawn if trials.costs_at_most(s, ceiling)), count), purse)


def _run_all(trials: Trials, candidates: Iterable[Sizes], purse: Purse, *, thorough: bool = False) -> None:
    for sizes in candidates:
        if trials.is_spent(purse):
            return
        trials.run(sizes, Origin.SWEEP, purse, thorough=thorough)


def _run_until_repetitive(trials: Trials, candidates: Iterable[Sizes], purse: Purse) -> None:
    in_vain = 0
    for sizes in candidates:
        result = trials.run(sizes, Origin.SWEEP, purse, thorough=trials.data_matters)
        in_vain += result is None or result.bug is not None
        if trials.is_spent(purse) or in_vain >= _REPEATS:
            return


def _milestones(trials: Trials, candidates: list[Sizes]) -> list[Sizes]:
    """One for each factor of four in each size: the dearest that can run, which is seldom round."""
    runnable = (sizes for sizes in candidates if trials.costs_at_most(sizes, trials.budget.example_work))
    dearest = {tuple((size - 2).bit_length() // 2 for size in sizes): sizes for sizes in runnable}
    return _cheapest_first(trials, dearest.values())


def _summits(trials: Trials, candidates: list[Sizes]) -> Iterator[Sizes]:
    """The largest that can run: in each size, then in bytes. Each is chosen once those before it have run."""

    def runnable() -> list[Sizes]:
        affordable = (s for s in candidates if trials.costs_at_most(s, trials.budget.example_work))
        return [sizes for sizes in affordable if not trials.space[sizes].refused]

    axes = range(len(trials.space.axes))
    for axis in axes:
        yield from sorted(runnable(), key=itemgetter(axis), reverse=True)[:1]
    yield from sorted(runnable(), key=trials.space.order)[-1:]
    # A range often ends on a round number, where the last block is whole.
    for axis in axes:
        yield from sorted((s for s in runnable() if s[axis] % 32), key=itemgetter(axis), reverse=True)[:1]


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
