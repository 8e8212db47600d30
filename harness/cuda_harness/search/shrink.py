"""Finds the smallest sizes that still show a bug."""

import heapq
from bisect import bisect_left
from collections.abc import Callable
from itertools import combinations, permutations, product
from math import prod

from cuda_harness.search.axis import Sizes
from cuda_harness.search.budget import THOROUGH, WorkBudget
from cuda_harness.search.history import History, Symptom, symptom_of
from cuda_harness.search.problem import Origin
from cuda_harness.search.space import replaced

_SHORT_STEPS = range(1, 13)
"""Tried besides the strides. They find a period that the case does not mention, and hop over flaky passes."""
_EXHAUSTIVE_RUNS = 60
_EXHAUSTIVE_PROBES = 2000
_LARGE = 2**24
_MOST_FACTORS = 1 << 16
_NARROW_PAIRS = 3

Line = Callable[[int], Sizes | None]
"""The best sizes so far, with some of them set to a value."""


class Shrinker:
    """Moves go upward from below wherever they can: a pass is cheap, but a failure may be a hang."""

    def __init__(self, history: History, symptom: Symptom, work_budget: WorkBudget) -> None:
        self.history, self.space, self.symptom, self.work_budget = (
            history,
            history.space,
            symptom,
            work_budget,
        )
        self.best = history.smallest(symptom)

    def shrink(self) -> None:
        for moves in (
            [self._lower],
            [self._lower, self._trade, self._hug_a_limit, self._try_the_very_smallest],
        ):
            before = None
            while self.best != before and not self.history.is_spent(self.work_budget):
                before = self.best
                for move in moves:
                    move()

    def _improves(self, sizes: Sizes | None) -> bool:
        if sizes is None or not self.space.probe(sizes):
            return False
        if self.space.order(sizes) >= self.space.order(self.best):
            return False
        # The edge of a refused launch is known without running. One step past it shows if it is the true one.
        crosses_edge = self.space[self.best].refused and not self.space[sizes].refused
        if crosses_edge and sizes not in self.space.neighbours(self.best, -1):
            return False
        cheap = self.history.costs_at_most(sizes, self.work_budget.work / (THOROUGH * _EXHAUSTIVE_RUNS))
        thorough = cheap or self.history.data_matters
        if (
            symptom_of(self.history.run(sizes, Origin.SHRINK, self.work_budget, thorough=thorough))
            != self.symptom
        ):
            return False
        self.best = sizes
        return True

    def _lower(self) -> None:
        """Sizes that play no part first, as that takes one run each. Then each alone, then equal ones."""
        axes = range(len(self.best))
        for axis in axes:
            self._improves(replaced(self.best, axis, self.space.anchor[axis]))
        for axis in axes:
            self._lower_together([axis])
        for value in sorted(set(self.best)):
            if len(group := [axis for axis in axes if self.best[axis] == value]) > 1:
                self._lower_together(group)

    def _lower_together(self, group: list[int]) -> None:
        lead, axis = group[0], self.space.axes[group[0]]

        def line(value: int) -> Sizes | None:
            sizes = self.best
            for i in group:
                sizes = replaced(sizes, i, self.space.axes[i].snap(value))
            return self.space.settle(sizes, lead)

        rungs = [rung for rung in axis.rungs if rung < self.best[lead]]
        if self._needs_builds(line(axis.low)):
            bisect_left(rungs, True, key=lambda rung: self._improves(line(rung)))
        else:
            any(self._improves(line(rung)) for rung in rungs)
        spacing = axis.at(1) - axis.low
        for step in (*(spacing * short for short in _SHORT_STEPS), *axis.strides):
            if step and self.best[lead] - step >= axis.low:
                self._descend(line, lead, step)

    def _needs_builds(self, other: Sizes | None) -> bool:
        """Where a size is compiled in, there are too few builds to try each rung."""
        return other is not None and self.space[other].build != self.space[self.best].build

    def _descend(self, line: Line, axis: int, step: int) -> None:
        """Bisect over the values that keep the remainder by `step`."""
        start = self.best[axis]
        if not self._improves(line(start - step)):
            return
        fails, passes = 1, (start - self.space.axes[axis].low) // step + 1
        # The rungs below have all passed, so a threshold lies above the last of them.
        rung = max((rung for rung in self.space.axes[axis].rungs if rung < start - step), default=start)
        guesses = [passes - 1, (start - rung) // step + 1]
        while passes - fails > 1:
            middle = next((guess for guess in guesses if fails < guess < passes), (fails + passes) // 2)
            if self._improves(line(start - middle * step)):
                fails = middle
            else:
                passes = middle

    def _trade(self) -> None:
        """Where two sizes share the blame, one may get smaller only if the other moves too."""
        axes = self.space.axes
        for i, j in combinations(range(len(axes)), 2):
            self._improves(self._with({i: self.best[j], j: self.best[i]}))
            self._improves(self._with({i: self.best[i] // 2, j: self.best[j] // 2}))
            for less_i, less_j in product((3, 2, 1), repeat=2):
                self._improves(self._with({i: self.best[i] - less_i, j: self.best[j] - less_j}))
        for i, j in permutations(range(len(axes)), 2):
            area = self.best[i] * self.best[j]
            for lower in (axes[i].low, self.best[i] // 2, self.best[i] - 1):
                if 0 < (value := axes[i].snap(lower)) < self.best[i]:
                    self._improves(self._with({i: value, j: -(-area // value)}))
                    self._improves(self._with({i: value, j: self.best[j] + self.best[i] - value}))

    def _hug_a_limit(self) -> None:
        """Where a product must pass a large limit, few pairs of factors pass it narrowly."""
        axes = self.space.axes
        for i, j in permutations(range(len(axes)), 2):
            area = self.best[i] * self.best[j]
            for limit in (each for each in self.space.limits if _LARGE <= each <= area < each + each // 16):
                factors = axes[j].values[axes[j].index(-(-limit // axes[i].high)) :][:_MOST_FACTORS]
                # An offset passes the limit either in the last row or at its start.
                for start, extra in ((limit + 1, 0), (limit, 1)):
                    pairs = ((-(-start // factor) + extra, factor) for factor in factors if factor)
                    narrowest = heapq.nsmallest(_EXHAUSTIVE_RUNS, pairs, key=prod)
                    near = filter(self.space.probe, (self._with({i: a, j: b}) for a, b in narrowest))
                    any(map(self._improves, sorted(near, key=self.space.order)[:_NARROW_PAIRS]))

    def _with(self, changes: dict[int, int]) -> Sizes:
        return tuple(axis.snap(changes.get(i, self.best[i])) for i, axis in enumerate(self.space.axes))

    def _try_the_very_smallest(self) -> None:
        """Go through all sizes in order, for a while: small failures follow no rule that a move could use."""
        queue, seen, runs = [(0, self.space.lowest)], {self.space.lowest}, 0
        while queue and runs < _EXHAUSTIVE_RUNS and len(seen) < _EXHAUSTIVE_PROBES:
            nbytes, sizes = heapq.heappop(queue)
            if (nbytes, sizes) >= self.space.order(self.best) or self._improves(sizes):
                return
            runs += self.space.probe(sizes) is not None
            for larger in set(self.space.neighbours(sizes, +1)) - seen:
                seen.add(larger)
                probe = self.space.probe(larger)
                heapq.heappush(queue, (probe.nbytes if probe else nbytes + 1, larger))


def nearest_pass(history: History, failure: Sizes) -> Sizes | None:
    """The pass to set beside a failure: it differs in the fewest sizes, and is smaller if any such one is."""

    def distance(sizes: Sizes) -> tuple[int, bool, int, Sizes]:
        gaps = [passed - failed for passed, failed in zip(sizes, failure, strict=True) if passed != failed]
        return len(gaps), max(gaps) > 0, sum(map(abs, gaps)), sizes

    return min((sizes for sizes, r in history.results.items() if r.bug is None), key=distance, default=None)
