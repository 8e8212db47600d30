"""Boundaries that only the running code knows: where a comparison turns, and what it divides by.

Along a line of sizes, each outcome that a comparison has not had is a goal. How near its operands came at
two sizes says where they will meet, and bisection finds the first size that reaches it. Such a size starts
further lines, so a branch behind a branch is found too.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial
from heapq import nlargest
from itertools import pairwise
from math import ceil, floor, gcd, inf

from cuda_harness.backends.decisions import Decision, DecisionKind, Decisions
from cuda_harness.example.request import DataKind, Scenario
from cuda_harness.runner.case_sizes import Guidance
from cuda_harness.runner.studies import Studies
from cuda_harness.search import Sizes
from cuda_harness.search.space import Space, replaced

_FIRST_VALUES = (2, 7, 67, 1031)
"""Primes, so that no remainder hides what lies between them."""
_SWEPT_ANYWAY = 7
_MOST_TRIES = 24
"""For one goal on one line."""
_MOST_LEARNT = 16
"""Of each sort. Every one of them dilutes the sweep."""


class Outcome(Enum):
    BELOW = auto()
    EQUAL = auto()
    ABOVE = auto()

    def is_in(self, decision: Decision) -> bool:
        if self is Outcome.EQUAL:
            return decision.was_equal
        return (decision.below if self is Outcome.BELOW else decision.above) < inf

    def distances(self) -> list[Callable[[Decision], float]]:
        """Each way of telling how far a decision is from it."""
        from_below, from_above = (lambda each: each.below), (lambda each: each.above)
        return {Outcome.BELOW: [from_above], Outcome.ABOVE: [from_below]}.get(self, [from_below, from_above])


Goal = tuple[int, Outcome]


class _Line:
    def __init__(
        self, sizes_at: Callable[[int], Sizes | None], axis: int | None, low: int, high: int
    ) -> None:
        """`axis` is None for the diagonal."""
        self.sizes_at, self.axis, self.low, self.high = sizes_at, axis, low, high
        self.seen: dict[int, Decisions] = {}
        self.tried: set[int] = set()

    def course(self, place: int) -> list[tuple[int, Decision]]:
        return [(value, found[place]) for value, found in sorted(self.seen.items()) if place in found]


class Guide:
    def __init__(self, space: Space, studies: Studies) -> None:
        self._space, self._studies = space, studies
        self._found = Guidance()
        self._seen: dict[Sizes, Decisions | None] = {}
        self._by_data: set[int] = set()
        """The places whose operands change with the data."""
        self._reached: set[Goal] = set()
        self._lines: list[_Line] = []

    def explore(self) -> Guidance:
        space, found = self._space, self._found
        self._add_lines(space.settle(space.diagonal(2), 0) or space.anchor, None)
        if len(space.axes) > 1:
            self._lines.append(_Line(self._on_the_diagonal, None, min(space.lowest), max(space.highest)))
        for (
            line
        ) in self._lines:  # First all, so that a size which is steady on one is not taken for a constant.
            self._begin(line)
        for line in self._lines:  # It grows meanwhile.
            self._begin(line)
            self._pursue(line)
        for line in self._lines:
            found.strides.update(self._strides(line))
            found.limits.update(self._constants(line))
        strides, limits = (set(nlargest(_MOST_LEARNT, each)) for each in (found.strides, found.limits))
        return Guidance(strides, limits, found.edges[:_MOST_LEARNT])

    def _on_the_diagonal(self, value: int) -> Sizes | None:
        return self._space.settle(self._space.diagonal(value), 0)

    def _add_lines(self, through: Sizes, but: int | None) -> None:
        def along(axis: int, value: int) -> Sizes | None:
            return self._space.settle(replaced(through, axis, self._space.axes[axis].snap(value)), axis)

        for at, axis in enumerate(self._space.axes):
            if at != but and axis.low < axis.high:
                self._lines.append(_Line(partial(along, at), at, axis.low, axis.high))

    def _begin(self, line: _Line) -> None:
        if line.tried or self._studies.is_spent:
            return
        for value in _FIRST_VALUES:
            self._look(line, max(value, line.low + value - 2))
        for value in sorted(line.seen)[-2:][:1]:
            usual, sizes = line.seen[value], line.sizes_at(value)
            if sizes and (other := self._studies.decisions(sizes, Scenario(DataKind.POSITIVE))):
                self._by_data.update(place for place in usual | other if usual.get(place) != other.get(place))

    def _look(self, line: _Line, value: int) -> bool:
        """Whether it learnt anything."""
        value = min(max(value, line.low), line.high)
        is_new = value not in line.tried
        line.tried.add(value)
        if not is_new or (sizes := line.sizes_at(value)) is None:
            return False
        value = value if line.axis is None else sizes[line.axis]
        if sizes not in self._seen:
            self._seen[sizes] = self._studies.decisions(sizes)
        if value in line.seen or (decisions := self._seen[sizes]) is None:
            return False
        line.seen[value] = decisions
        return True

    def _pursue(self, line: _Line) -> None:
        tries: Counter[Goal] = Counter()
        has_learnt = True
        while has_learnt and not self._studies.is_spent:
            count = len(line.seen)
            for stride in list(self._strides(line)):
                for value in (stride, stride + 1) if stride > _SWEPT_ANYWAY else ():
                    self._look(line, value)
            for goal in self._goals(line):
                while tries[goal] < _MOST_TRIES and goal not in self._reached and self._approach(line, goal):
                    tries[goal] += 1
            has_learnt = len(line.seen) > count

    def _goals(self, line: _Line) -> list[Goal]:
        kinds = {place: each.kind for found in line.seen.values() for place, each in found.items()}
        return [
            (place, outcome)
            for place, kind in kinds.items()
            for outcome in Outcome
            if kind is not DecisionKind.DIVISION and place not in self._by_data
            if kind is DecisionKind.COMPARISON or outcome is not Outcome.EQUAL
        ]

    def _approach(self, line: _Line, goal: Goal) -> bool:
        """Tries one more size. Returns whether there was one."""
        place, outcome = goal
        course = line.course(place)
        first = next((value for value, each in course if outcome.is_in(each)), None)
        guesses = list(_meetings([each for each in course if first is None or each[0] < first], outcome))
        if first is None:
            return self._seek(line, goal, [guess for guess in guesses if line.low <= guess <= line.high])
        return self._narrow_down(line, goal, first, guesses)

    def _seek(self, line: _Line, goal: Goal, guesses: list[int]) -> bool:
        course = line.course(goal[0])
        if any(self._look(line, guess) for guess in (*guesses, *self._in_step(line, course, guesses))):
            return True
        # Too large to study. A size that two pairs of others agree on will do.
        if agreed := [each for each in guesses if guesses.count(each) > 1 and each > max(line.seen)]:
            self._note_edge(line, goal, agreed[0] - 1, agreed[0])
        return False

    def _narrow_down(self, line: _Line, goal: Goal, first: int, guesses: list[int]) -> bool:
        """`first` is the least value that has reached it so far."""
        place, outcome = goal
        before = max((value for value in line.seen if value < first), default=None)
        if before is None or first <= _SWEPT_ANYWAY:
            self._reached.add(goal)
            return False
        likely = [each for guess in guesses for each in (guess, guess - 1) if before < each < first]
        if any(
            self._look(line, value) for value in (*likely[:2], (before + first) // 2, first - 1, before + 1)
        ):
            return True
        self._note_edge(line, goal, before, first)
        if outcome is Outcome.EQUAL and 2 * first <= line.high:
            self._look(line, 2 * first)
            self._look(line, first + 1)
            equal_at = {value for value, each in line.course(place) if each.was_equal}
            if 2 * first in equal_at and first + 1 not in equal_at:  # As a loop in steps of that has it.
                self._found.strides.add(first)
        return False

    def _in_step(self, line: _Line, course: list[tuple[int, Decision]], guesses: list[int]) -> Iterator[int]:
        """A place that few sizes get to may lie behind a remainder, which these keep."""
        last = course[-1][0]
        is_rare = any(value > last for value in line.seen)
        for stride in sorted({*self._strides(line), *self._found.strides}) if is_rare else ():
            starts = guesses or [last + 1] * (len(course) == 1)
            yield from (value for each in starts if (value := each + (last - each) % stride) <= line.high)

    def _note_edge(self, line: _Line, goal: Goal, before: int, first: int) -> None:
        self._reached.add(goal)
        last, next_ = line.sizes_at(before), line.sizes_at(first)
        if last and next_ and (last, next_) not in self._found.edges:
            self._found.limits.add(first if goal[1] is Outcome.EQUAL else before)
            self._found.edges.append((last, next_))
            self._add_lines(next_, line.axis)

    def _steady_operands(self, line: _Line) -> Iterator[tuple[Decision, int, list[tuple[int, float]]]]:
        """Those that no size changes, each with the largest values of a partner that this line does."""
        everywhere: defaultdict[tuple[int, int], set[float | None]] = defaultdict(set)
        for found in filter(None, self._seen.values()):
            for place, decision in found.items():
                for side in (0, 1):
                    everywhere[place, side].add(decision.constant(side))
        for (place, side), values in everywhere.items():
            if len(values) == 1 and (constant := next(iter(values))) and place not in self._by_data:
                course = line.course(place)
                others = [(value, each.most[1 - side]) for value, each in course]
                if len({other for _, other in others}) > 1 and (
                    side or course[0][1].kind is not DecisionKind.DIVISION
                ):
                    yield course[0][1], int(constant), others

    def _constants(self, line: _Line) -> Iterator[int]:
        operands = self._steady_operands(line)
        return (
            each
            for decision, each, _ in operands
            if decision.kind is DecisionKind.COMPARISON and each > _SWEPT_ANYWAY
        )

    def _strides(self, line: _Line) -> Iterator[int]:
        """Each divisor, and the length along this line after which its dividend has grown by that."""
        for decision, divisor, dividends in self._steady_operands(line):
            if decision.kind is not DecisionKind.DIVISION or divisor < 2 or divisor != decision.least[1]:
                continue
            yield divisor
            (start, least), (end, most) = dividends[0], dividends[-1]
            if line.axis is None or most <= least:
                continue
            if (length := (end - start) / (most - least)) < 1.5:
                yield divisor // gcd(divisor, max(round(1 / length), 1))
            else:
                steps = [a for (a, x), (b, y) in pairwise(dividends) if b == a + 1 and y == x + 1]
                yield divisor * (gcd(*steps) or round(length))


def _meetings(course: list[tuple[int, Decision]], outcome: Outcome) -> Iterator[int]:
    """Where straight lines through pairs of points say that the outcome first occurs."""
    for distance in outcome.distances():
        points = [(value, 0 if each.was_equal else distance(each)) for value, each in course]
        points = [point for point in points if point[1] < inf]
        for (start, far), (end, near) in (*pairwise(points), *zip(points[:1], points[-1:], strict=True)):
            if near < far:
                root = end + near * (end - start) / (far - near)
                yield ceil(root - 1e-6) if outcome is Outcome.EQUAL else floor(root + 1e-6) + 1
