"""The special kinds of data, tried on small and boundary sizes once the basic kinds have passed there."""

import dataclasses
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from cuda_harness.example.data import Data
from cuda_harness.example.request import (
    STYLES,
    DataKind,
    Obstacle,
    Reply,
    Scenario,
    Work,
    has_draws,
    special_kinds,
)
from cuda_harness.findings import Verdict
from cuda_harness.runner.aiming import aims_at
from cuda_harness.runner.case_search import CaseSearch
from cuda_harness.runner.data_plan import draws_for_a_failure, planned_draws
from cuda_harness.runner.examples import Example
from cuda_harness.runner.settings import Settings
from cuda_harness.runner.studies import PLENTY
from cuda_harness.search import Conclusion, Origin, Result, Sizes, smallest_like
from cuda_harness.spec.case import Policy

MOST_BYTES = 64 << 20
_SHARE_OF_A_KIND = 1 / 24
"""Of the work for exploring."""
_SHARES_IF_PROMISED = 4
_OVERDRAFT = 6
"""Shares at which a plan ends: it goes by what basic data cost, and owes some draws at any price."""
_SHARE_OF_TIME = 0.1
_MODEST_BYTES = 8192


class _Found(NamedTuple):
    sizes: Sizes
    reply: Reply


class _Plan(NamedTuple):
    """For one kind."""

    examples: list[tuple[Sizes, Scenario]]
    owed: int
    """So many are run at any price."""
    share: float
    """The work for the rest."""


class DataSearch:
    def __init__(self, case_search: CaseSearch, settings: Settings) -> None:
        self.cautions: list[Example] = []
        """One for each kind, at the smallest sizes found."""
        self.not_run: list[str] = []
        self._search = case_search
        self._case = case_search.case
        self._seed = settings.seed
        self._is_exact = settings.at is not None
        self._has_draws = has_draws(self._case) and not self._is_exact
        self._is_guided = settings.guided
        self._origin = Origin.REQUESTED if self._is_exact else Origin.SWEEP
        budget = case_search.plan.budget
        seconds = budget.seconds and budget.seconds * _SHARE_OF_TIME
        self._budget = dataclasses.replace(budget, memory=min(budget.memory, MOST_BYTES), seconds=seconds)
        self._failures: dict[tuple[Sizes, DataKind], Reply] = {}
        """None is run again, so a flaky one cannot vanish."""

    def extend(self, conclusion: Conclusion, first: Iterable[Mapping[str, int]]) -> Conclusion:
        """`first` are sizes that failed before."""
        search = self._search
        passes = dict.fromkeys(search.examples, 0.0) if self._is_exact else conclusion.boundary_passes
        if not passes or any(not bug.excused for bug in conclusion.bugs):
            return conclusion
        kinds = Data(search.case_sizes.scope(min(passes)), DataKind.MIXED).suitable(special_kinds(self._case))
        search.warnings.update(
            f"`{kind}: must-pass` tests nothing, as no buffer has seeded data that it suits: "
            "take away a fill, or that entry of `extremes`"
            for kind, policy in self._case.extremes.items()
            if policy is Policy.MUST_PASS and kind not in kinds
        )
        if not (samples := {sizes: work for sizes, work in passes.items() if self._is_fit(sizes)}):
            cause = f"they need an example of up to {MOST_BYTES >> 20} MiB that runs to its end"
            self.not_run += [f"special kinds of data: {cause}"] * bool(kinds)
            return conclusion
        saved = [] if self._is_exact else list(filter(self._is_fit, search.known_sizes(first)))
        seconds = self._budget.seconds and self._budget.seconds / max(len(kinds), 1)
        aimed = self._aimed(samples, saved) if self._is_guided else []
        plans = {kind: self._plan(kind, samples, saved, aimed) for kind in kinds}
        search.expect_special((each for plan in plans.values() for each in plan.examples), self._origin)
        found = {kind: self._explore(kind, plan, seconds) for kind, plan in plans.items()}
        optional = [kind for kind in kinds if self._case.extremes.get(kind) is Policy.CAUTION]
        if binding := [each for kind in kinds if kind not in optional for each in found[kind]]:
            conclusion = self._follow_up(conclusion, binding)
        if all(bug.excused for bug in conclusion.bugs):
            self.cautions = [caution for kind in optional for caution in self._caution(found[kind])]
        return conclusion

    def _aimed(self, samples: Collection[Sizes], saved: Sequence[Sizes]) -> list[tuple[Sizes, Scenario]]:
        """At sizes that failed before, at modest ones, and at those that first take a branch."""
        search, studies = self._search, self._search.studies()
        by_size = sorted(filter(studies.can_afford, samples), key=search.order)
        modest = [sizes for sizes in by_size if search.probe(sizes).nbytes <= _MODEST_BYTES] or by_size[:1]
        roomiest = sorted(modest, key=lambda sizes: (min((*sizes, PLENTY)), search.order(sizes)))[-1:]
        firsts = filter(self._is_fit, (first for _, first in search.case_sizes.guidance.edges))
        aimed: dict[Scenario, Sizes] = {}
        for sizes in dict.fromkeys([*saved, *roomiest, *firsts]):
            data = Data(search.case_sizes.scope(sizes), DataKind.MIXED)
            aimed = dict.fromkeys(aims_at(data, partial(studies.decisions, sizes)), sizes) | aimed
        return [(sizes, scenario) for scenario, sizes in aimed.items()]

    def _is_fit(self, sizes: Sizes) -> bool:
        if (example := self._search.examples.get(sizes)) is None or example.reply.work.cost_a_worker:
            return False
        may_pass = example.reply.verdict is Verdict.PASS or example.reply.is_excused
        return may_pass and self._search.probe(sizes).nbytes <= MOST_BYTES

    def _plan(
        self,
        kind: DataKind,
        samples: Mapping[Sizes, float],
        saved: Sequence[Sizes],
        aimed: Sequence[tuple[Sizes, Scenario]],
    ) -> _Plan:
        is_promised = self._case.extremes.get(kind) is Policy.MUST_PASS
        share = self._budget.work * _SHARE_OF_A_KIND * (_SHARES_IF_PROMISED if is_promised else 1)
        plan = planned_draws(samples, self._search.probe, share, Random(f"{self._seed} {kind}"))
        owed = [(sizes, scenario) for sizes, scenario in aimed if scenario.kind is kind]
        drawn = [(sizes, Scenario(kind, draw * self._has_draws)) for sizes, draw in plan]
        if kind is DataKind.COMPARED:
            drawn = []
        else:
            owed += ((sizes, scenario) for sizes in saved for scenario in self._like(Scenario(kind), sizes))
        coming = dict.fromkeys([*drawn, *owed] if self._is_exact else [*owed, *drawn])
        return _Plan(list(coming), len(owed), share)

    def _explore(self, kind: DataKind, plan: _Plan, seconds: float | None) -> list[_Found]:
        """The first example of each bug. It goes on past those on record, which must not hide another."""
        found: dict[object, _Found] = {}
        replies, spent, deadline = list[Reply](), 0, seconds and time.monotonic() + seconds
        for sizes, scenario in plan.examples:
            is_late = deadline and len(replies) >= plan.owed + STYLES and time.monotonic() > deadline
            if is_late or spent > _OVERDRAFT * plan.share:
                if len(replies) < STYLES:
                    self.not_run.append(f"most styles of {kind.phrase}: over the profile's work budget")
                break
            replies.append(reply := self._search.examine(sizes, scenario, self._origin))
            if len(replies) > plan.owed:
                work = self._search.work_of(sizes, reply)
                spent += work + self._search.overtime.to_charge(reply, work)
            if (bug := self._example(sizes, reply).bug) and bug not in found:
                found[bug] = _Found(sizes, reply)
                self._failures[sizes, kind] = reply
            if _fails_its_test(reply) or _is_stuck(reply):
                break
        if skipped := [reply.skipped for reply in replies if reply.verdict is Verdict.SKIPPED]:
            self.not_run.append(f"{kind.phrase} in {len(skipped)} of {len(replies)} examples: {skipped[0]}")
        return list(found.values())

    def _like(self, first: Scenario, sizes: Sizes) -> list[Scenario]:
        """The draws from its own on, among which one that has failed is sought."""
        if first.aim or not self._has_draws:
            return [first]
        count = draws_for_a_failure(self._search.probe(sizes))
        return [first._replace(draw=first.draw + step) for step in range(count)]

    def _seek(self, scenarios: Sequence[Scenario], sizes: Sizes, origin: Origin) -> Reply:
        """The worst failure among the draws from each scenario's on, if any, with the work of them all."""
        worst, work = Reply(), Work()
        for first in scenarios:
            for scenario in self._like(first, sizes):
                known = self._failures.get((sizes, first.kind))
                reply = known or self._search.examine(sizes, scenario, origin)
                work += reply.work
                if reply.verdict.is_failure:
                    self._failures[sizes, first.kind] = reply
                    worst = reply if _fails_its_test(reply) or not worst.verdict.is_failure else worst
                if reply.verdict.is_failure or _is_stuck(reply):
                    break
            if _fails_its_test(worst):
                break
        return replace(worst, work=work)

    def _follow_up(self, conclusion: Conclusion, found: list[_Found]) -> Conclusion:
        first_of_each: dict[object, _Found] = {}
        for each in found:
            first_of_each.setdefault(self._example(*each).bug, each)
            self._search.note_known_failures(*each)
        starts = [sizes for sizes, _ in first_of_each.values()]
        more = partial(self._seek, [reply.scenario for _, reply in first_of_each.values()])
        if self._is_exact:
            return self._search.add_to_requested(starts[0], more(starts[0], self._origin))
        return self._search.follow_up(conclusion, starts, more, self._budget, self._seed)

    def _caution(self, found: list[_Found]) -> Iterator[Example]:
        """None for a bug on record that has shown on other data."""
        news = [
            each for each in found if self._example(*each).findings[0].known_failure not in self._search.shown
        ]
        if not news:
            return
        start, first = news[-1]
        replies = {start: first}

        def run(sizes: Sizes, origin: Origin, _: bool) -> Result:
            reply = replies[sizes] = replies.get(sizes) or self._seek([first.scenario], sizes, origin)
            return Result(self._example(sizes, reply).bug, self._search.work_of(sizes, reply))

        smallest = start if self._is_exact else smallest_like(self._search.problem(run), self._budget, start)
        yield self._example(smallest, replies[smallest])

    def _example(self, sizes: Sizes, reply: Reply) -> Example:
        return Example(self._search.case_sizes.named(sizes), self._origin, reply)


def _fails_its_test(reply: Reply) -> bool:
    return reply.verdict.is_failure and not reply.is_excused


def _is_stuck(reply: Reply) -> bool:
    """The kernel or the reference took too long, as it would on further draws."""
    return reply.verdict is Verdict.SKIPPED and reply.obstacle is Obstacle.BUDGET
