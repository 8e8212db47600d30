"""Data that takes the code's comparisons where basic data never does, such as past `x > 20`."""

from collections.abc import Callable, Iterator, Sequence
from math import copysign, sqrt

import numpy as np

from cuda_harness.backends.decisions import Decision, DecisionKind, Decisions
from cuda_harness.example.data import Data
from cuda_harness.example.dtypes import DType, components, is_float
from cuda_harness.example.request import Aim, DataKind, Scenario
from cuda_harness.runner.guidance import Goal, Outcome

Observe = Callable[[Scenario], Decisions | None]

_MOST_TRIALS = 80
_MOST_SINGLED_OUT = 3
_MARGIN = 2**-4
"""Of a float, as at the very edge a kernel and its reference may rightly differ."""
_LARGEST_CONSTANT = 1e30
"""Beyond it lie the values that stand for none."""
_ORDINARY_FLOAT, _ORDINARY_SPIKE, _TINY = 2, 8, 2**-6


def aims_at(data: Data, observe: Observe) -> list[Scenario]:
    """Each takes some comparison of data with a constant a new way, or stops just short of that."""
    buffers = tuple(data.suited_to(DataKind.COMPARED))
    mixed = observe(Scenario(DataKind.MIXED)) if buffers else None
    return list(_Aimer(data, buffers, mixed, observe).scenarios()) if mixed else []


class _Aimer:
    def __init__(self, data: Data, buffers: tuple[str, ...], mixed: Decisions, observe: Observe) -> None:
        self._data, self._observe, self._mixed = data, observe, mixed
        singles = [(name,) for name in buffers] if 1 < len(buffers) <= _MOST_SINGLED_OUT else []
        self._groups = [buffers, *singles]
        self._reached = set(_outcomes(mixed))
        self._trials = 0
        self._ones = self._try(Aim(1, _MARGIN, True, buffers))
        self._reached.update(_outcomes(self._ones))

    def scenarios(self) -> Iterator[Scenario]:
        pending = [self._mixed, self._ones]
        attempted: set[Goal] = set()
        for decisions in pending:
            for place, decision in decisions.items():
                for goal, constant, side in self._goals(place, decision):
                    if goal not in self._reached and goal not in attempted:
                        attempted.add(goal)
                        for aim, found in self._first_to_reach(goal, constant, side):
                            pending.append(found)
                            yield from map(self._scenario, (aim, *_short_of(aim, constant)))

    def _goals(self, place: int, decision: Decision) -> Iterator[tuple[Goal, float, int]]:
        """Each with the constant, and the side of the operand that is not."""
        twins = [each[place] for each in (self._mixed, self._ones) if place in each]
        if decision.kind is DecisionKind.DIVISION or (len(twins) == 2 and twins[0] == twins[1]):
            return
        for side in (0, 1):
            constant = decision.constant(1 - side)
            if (
                constant
                and abs(constant) < _LARGEST_CONSTANT
                and all(each.constant(1 - side) == constant for each in twins)
            ):
                outcomes = (
                    each
                    for each in Outcome
                    if each is not Outcome.EQUAL or decision.kind is DecisionKind.COMPARISON
                )
                yield from (((place, each), constant, side) for each in outcomes)

    def _first_to_reach(self, goal: Goal, constant: float, side: int) -> Iterator[tuple[Aim, Decisions]]:
        for aim in self._candidates(goal, constant, side):
            if goal in (reached := set(_outcomes(found := self._try(aim)))):
                self._reached |= reached
                yield aim, found
                return

    def _candidates(self, goal: Goal, constant: float, side: int) -> Iterator[Aim]:
        """As if the operand were an element, its negative, a sum of multiples of them, or one of squares."""
        place, outcome = goal
        way = {Outcome.ABOVE: 1, Outcome.BELOW: -1}.get(outcome, 0) * (-1 if side else 1)
        at_one = self._ones[place].most[side] if place in self._ones else 0
        for buffers in self._groups:
            step = way * max(abs(constant) * _MARGIN, 0 if self._has_floats(buffers) else 1)
            yield from (Aim(sign * (constant + step), abs(step) / 4, False, buffers) for sign in (1, -1))
            if way and at_one:
                scale = (constant + way * abs(constant) / 3) / at_one
                centres = scale, copysign(sqrt(abs(scale)), scale)
                yield from (Aim(each, abs(each) * _MARGIN, True, buffers) for each in centres)
                yield Aim(0, 2 * abs(constant), True, buffers)

    def _try(self, aim: Aim) -> Decisions:
        self._trials += 1
        return (self._trials <= _MOST_TRIALS and self._observe(self._scenario(aim))) or {}

    def _dtypes(self, buffers: Sequence[str]) -> list[DType]:
        arrays = (
            np.empty(0, self._data.layout(self._data.scope.case.buffers[name]).dtype) for name in buffers
        )
        return [part.dtype for array in arrays for part in components(array) if part.dtype.kind != "b"]

    def _has_floats(self, buffers: Sequence[str]) -> bool:
        return any(map(is_float, self._dtypes(buffers)))

    def _scenario(self, aim: Aim) -> Scenario:
        """It is ordinary only within the range of basic data."""
        magnitude, for_floats = (
            abs(aim.centre) + aim.spread,
            _ORDINARY_FLOAT if aim.is_everywhere else _ORDINARY_SPIKE,
        )
        limits = (
            for_floats if is_float(each) else min(np.iinfo(each).max // 8, 100)
            for each in self._dtypes(aim.buffers)
        )
        if magnitude > min(limits):
            return Scenario(DataKind.HUGE, aim=aim)
        return Scenario(DataKind.TINY if magnitude < _TINY else DataKind.COMPARED, aim=aim)


def _outcomes(decisions: Decisions) -> Iterator[Goal]:
    return (
        (place, each) for place, decision in decisions.items() for each in Outcome if each.is_in(decision)
    )


def _short_of(aim: Aim, constant: float) -> Iterator[Aim]:
    """The same few elements on the other side, where the usual way may already have failed."""
    if not aim.is_everywhere and aim.spread:
        yield Aim(2 * copysign(constant, aim.centre) - aim.centre, aim.spread, False, aim.buffers)
