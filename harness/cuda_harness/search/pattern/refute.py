"""Fits a pattern, tries to break it on fresh sizes, and fits again until one survives."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from heapq import nsmallest
from itertools import chain, cycle, islice, permutations, product, zip_longest
from random import Random

from cuda_harness.search.axis import Sizes
from cuda_harness.search.boundaries import essential, mixtures
from cuda_harness.search.budget import THOROUGH, WorkBudget
from cuda_harness.search.formula import Formula, Threshold
from cuda_harness.search.history import History, symptom_of
from cuda_harness.search.pattern.fit import fit
from cuda_harness.search.pattern.rivals import rivals
from cuda_harness.search.problem import Origin, Result
from cuda_harness.search.space import Space, replaced

_ROUNDS = 12
_CHALLENGES = 48
_FEWEST_CHALLENGES = 12
_CONFIRMATIONS = 200
_PASSES_TO_VARY = 4
_EDGE_REACH = 260


def find_pattern(history: History, work_budget: WorkBudget, rng: Random) -> Formula | None:
    """A formula that agrees with every example run, and foretold the results of fresh ones."""
    if not history.failures:
        return None
    if not history.space.axes:
        return _fit_results(history, work_budget)
    for _ in range(_ROUNDS):
        formula = _fit_results(history, work_budget)
        if formula is None or _overshoots_a_refusal(history, formula):
            return None
        foretold = _challenge(history, formula, work_budget, rng)
        if formula.agrees_with(history.failed):
            _vary_the_passes(history, formula, work_budget)
        if not formula.agrees_with(history.failed):
            continue
        if foretold < _FEWEST_CHALLENGES and not history.has_run_everything():
            return None
        is_unrivalled = _outlasts_its_rivals(history, formula, work_budget, rng)
        if formula.agrees_with(history.failed):
            return formula if is_unrivalled else None
    return None


def _overshoots_a_refusal(history: History, formula: Formula) -> bool:
    """Where launches are first refused is known, though the sizes just below may be too large to run."""
    space = history.space
    edges = [sizes for sizes in map(history.smallest, history.failures) if space[sizes].refused]
    below = (each for sizes in edges for each in space.neighbours(sizes, -1) if space.probe(each))
    return len(edges) == len(history.failures) and any(
        formula.holds(each) and not space[each].refused and not history.has_run(each) for each in below
    )


def _outlasts_its_rivals(history: History, formula: Formula, work_budget: WorkBudget, rng: Random) -> bool:
    """Runs sizes that tell it from each. False if one proves it wrong, or a budget allows none."""
    untried = sorted(
        (s for s in _surroundings(history, formula, rng) if not history.has_run(s)), key=history.space.order
    )
    tried: list[Sizes] = []
    for rival in rivals(history.space, formula, history.failed):
        if any(rival.holds(sizes) != formula.holds(sizes) for sizes in tried):
            continue
        telling = (sizes for sizes in untried if rival.holds(sizes) != formula.holds(sizes))
        if not (smallest := list(islice(telling, _FEWEST_CHALLENGES))):
            continue  # It is the same condition in other words.
        sizes = next((each for each in smallest if _run_challenge(history, formula, each, work_budget)), None)
        if sizes is None or (history.results[sizes].bug is not None) != formula.holds(sizes):
            return False
        tried.append(sizes)
    return True


def _surroundings(history: History, formula: Formula, rng: Random) -> set[Sizes]:
    """Boundaries, random sizes, and lines through small examples that pass or hinge on a comparison."""
    space, starts = history.space, _smallest_passes(history)
    for comparison in range(len(formula.comparisons)):
        decided = (sizes for sizes in history.results if formula.hinges_on(comparison, sizes))
        starts.append(min(decided, key=space.order, default=space.anchor))
    lines = chain.from_iterable(_lines(space, starts))
    return {*essential(space), *filter(None, islice(mixtures(space, rng), 200)), *lines}


def _fit_results(history: History, work_budget: WorkBudget) -> Formula | None:
    failed = history.failed
    formula = fit(history.space, failed)
    if not history.provisional or (formula and len(formula.comparisons) <= 1):
        return formula
    # A light pass may be a failure that takes another kind of data. Fit without them, then rerun them.
    certain = {sizes: fails for sizes, fails in failed.items() if sizes not in history.provisional}
    simpler = fit(history.space, certain)
    if simpler is None or (formula and formula.cost <= simpler.cost):
        return formula
    doubted = sorted(filter(simpler.holds, history.provisional), key=history.space.order)
    if (
        len(doubted) > _CONFIRMATIONS
        and sum(map(history.costs.estimate, doubted)) * THOROUGH > work_budget.work
    ):
        return formula
    confirmed = all(symptom_of(history.run(sizes, Origin.PATTERN, work_budget)) for sizes in doubted)
    return simpler if confirmed else formula or simpler


def _challenge(history: History, formula: Formula, work_budget: WorkBudget, rng: Random) -> int:
    """Run fresh sizes until one surprises the formula. Returns how many did not."""
    # A failure that is dear to reach makes its neighbours dear too.
    cheapest = min(history.costs.estimate(history.smallest(symptom)) for symptom in history.failures)
    ceiling = max(history.budget.work / (2 * THOROUGH * _CHALLENGES), 1.5 * cheapest)
    foretold = 0
    # The sweep may have taken every cheap size, so the price goes up until there are enough fresh ones.
    for price in (ceiling, 4 * ceiling, 16 * ceiling):
        for sizes in islice(_challenges(history, formula, price, rng), _CHALLENGES):
            if foretold >= _FEWEST_CHALLENGES and foretold * price > history.budget.work:
                break
            if history.worker_losses and work_budget.worker_losses <= 1 and formula.holds(sizes):
                continue  # Failures are too dear for more. Passes can still refute it.
            if result := _run_challenge(history, formula, sizes, work_budget):
                if (result.bug is not None) != formula.holds(sizes):
                    _locate_edge(history, formula, sizes, work_budget)
                    return foretold
                foretold += 1
        if foretold >= _FEWEST_CHALLENGES:
            break
    return foretold


def _run_challenge(
    history: History, formula: Formula, sizes: Sizes, work_budget: WorkBudget
) -> Result | None:
    """Where a pass is foretold and dear, one kind of data has to do."""
    cheap = history.costs_at_most(sizes, work_budget.work / (THOROUGH * _CHALLENGES))
    thorough = cheap or history.data_matters or formula.holds(sizes) or sizes in history.provisional
    return history.run(sizes, Origin.PATTERN, work_budget, thorough=thorough)


def _challenges(history: History, formula: Formula, ceiling: float, rng: Random) -> Iterator[Sizes]:
    """In turn: both sides of the formula's edges, and each way in which its comparisons can come out."""
    space = history.space
    failures = list(chain.from_iterable(history.failures.values()))
    scattered = list(filter(None, islice(mixtures(space, rng), 200)))
    starts = rng.choices(failures, k=60) + scattered[:60]
    rng.shuffle(starts)
    by_truths: defaultdict[tuple[bool, ...], list[Sizes]] = defaultdict(list)
    for sizes in chain(scattered, filter(None, (_mutant(space, start, rng) for start in starts))):
        by_truths[formula.truths(sizes)].append(sizes)

    def fresh(candidates: Iterator[Sizes | None]) -> Iterator[Sizes]:
        unknown = (s for s in candidates if s and (not history.has_run(s) or s in history.provisional))
        return (sizes for sizes in unknown if history.costs_at_most(sizes, ceiling))

    turns = zip(cycle(range(len(formula.comparisons))), starts, strict=False)
    edges = fresh(chain.from_iterable(_edge(space, formula, *turn, rng) for turn in turns))
    regions = chain.from_iterable(zip_longest(*(fresh(iter(group)) for group in by_truths.values())))
    pointed = chain(_exactly_at_limits(history, formula), _a_stride_further(history))
    return fresh(chain(pointed, chain.from_iterable(zip_longest(edges, filter(None, regions)))))


def _exactly_at_limits(history: History, formula: Formula) -> Iterator[Sizes]:
    """Only a few pairs of factors tell `a * b > 2**32` from `>=`, or from `(a - 1) * b`."""
    space, failure = history.space, min(map(history.smallest, history.failures), key=history.space.order)
    subjects = (comparison.subject for comparison in formula.comparisons)
    bounds = (each.bound for each in subjects if isinstance(each, Threshold) and "*" in each.term)
    for bound, (i, j), extra in product(bounds, permutations(range(len(failure)), 2), (0, 1)):
        factors = (2**power for power in range(bound.bit_length()) if bound % 2**power == 0)
        pairs = (replaced(replaced(failure, i, bound // factor + extra), j, factor) for factor in factors)
        yield from islice((sizes for sizes in pairs if sizes in space), 1)


def _a_stride_further(history: History) -> Iterator[Sizes]:
    """A failure that stands alone may be the first with its remainder."""
    space = history.space
    for failures in (each for each in history.failures.values() if len(each) < _FEWEST_CHALLENGES):
        last = max(failures, key=space.order)
        moved = (
            replaced(last, i, last[i] + step)
            for i, axis in enumerate(space.axes)
            for step in axis.strides[-2:]
        )
        yield from (sizes for sizes in moved if sizes in space)


def _vary_the_passes(history: History, formula: Formula, work_budget: WorkBudget) -> None:
    """Where passes are rare, random sizes never show that a formula foretells too many of them."""
    for line in _lines(history.space, _smallest_passes(history)):
        sizes = next((s for s in line if not history.has_run(s) and not formula.holds(s)), None)
        if sizes and symptom_of(_run_challenge(history, formula, sizes, work_budget)):
            return


def _smallest_passes(history: History) -> list[Sizes]:
    passes = (sizes for sizes, result in history.results.items() if result.bug is None)
    return nsmallest(_PASSES_TO_VARY, passes, key=history.space.order)


def _lines(space: Space, starts: list[Sizes]) -> Iterator[list[Sizes]]:
    """The boundaries of one size at a time."""
    for start, (i, axis) in product(starts, enumerate(space.axes)):
        yield [sizes for rung in axis.rungs if space.probe(sizes := replaced(start, i, rung))]


def _mutant(space: Space, sizes: Sizes, rng: Random) -> Sizes | None:
    i = rng.randrange(len(sizes))
    return space.settle(replaced(sizes, i, space.axes[i].random_value(rng, 2**32)), i)


def _edge(space: Space, formula: Formula, comparison: int, start: Sizes, rng: Random) -> Iterator[Sizes]:
    """On a line through `start`, the nearest sizes on each side of a comparison's edge where it decides."""

    def differs(axis: int, index: int) -> bool:
        sizes = replaced(start, axis, space.axes[axis].at(index))
        return formula.truths(sizes)[comparison] != formula.truths(start)[comparison]

    rungs = [(i, axis.index(rung)) for i, axis in enumerate(space.axes) for rung in axis.rungs]
    rng.shuffle(rungs)
    for i, end in islice((rung for rung in rungs if differs(*rung)), 1):
        axis = space.axes[i]
        path = _path(axis.index(start[i]), end)
        edge = path[bisect_left(path, True, key=partial(differs, i))]
        for first, step in ((edge, path.step), (edge - path.step, -path.step)):
            line = (replaced(start, i, axis.at(first + step * away)) for away in range(_EDGE_REACH))
            yield from islice((s for s in line if formula.hinges_on(comparison, s) and space.probe(s)), 1)


def _path(start: int, end: int) -> range:
    return range(start, end + 1) if start <= end else range(start, end - 1, -1)


def _locate_edge(history: History, formula: Formula, surprise: Sizes, work_budget: WorkBudget) -> None:
    """Bisect toward an example that the formula takes to be alike, so that the next fit has an exact edge."""
    space, truths = history.space, formula.truths(surprise)

    def is_alike(sizes: Sizes) -> bool:
        return formula.truths(sizes) == truths and space.probe(sizes) is not None

    def is_foretold(start: Sizes, axis: int, index: int) -> bool:
        line = (replaced(start, axis, space.axes[axis].at(index + away)) for away in range(_EDGE_REACH))
        sizes = next(filter(is_alike, line), None)
        result = history.run(sizes, Origin.PATTERN, work_budget) if sizes else None
        return result is not None and (result.bug is not None) == formula.holds(surprise)

    results = history.results.items()
    alike = [s for s, result in results if is_alike(s) and (result.bug is not None) == formula.holds(s)]
    here, target = surprise, min(alike, key=partial(_distance, surprise), default=surprise)
    for i, axis in enumerate(space.axes):
        path = _path(axis.index(here[i]), axis.index(target[i]))
        if is_foretold(here, i, path[-1]):
            bisect_left(path, True, key=partial(is_foretold, here, i))
            return
        here = replaced(here, i, target[i])


def _distance(a: Sizes, b: Sizes) -> float:
    return sum(abs(x - y) / (abs(x) + abs(y) + 1) for x, y in zip(a, b, strict=True))
