"""The special kinds of data, tried on small and boundary sizes once the basic kinds have passed there."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from random import Random

from msgspec.structs import replace as amended

from cuda_harness.example.data import Data
from cuda_harness.example.request import STYLES, DataKind, Obstacle, Reply, Scenario, Work, special_kinds
from cuda_harness.findings import Verdict
from cuda_harness.runner.case_search import CaseSearch
from cuda_harness.runner.examples import Example
from cuda_harness.runner.settings import Settings
from cuda_harness.search import Budget, Conclusion, Origin, Result, Sizes, smallest_like
from cuda_harness.spec.case import Policy

MOST_BYTES = 64 << 20
_SHARE_OF_A_KIND = 1 / 24
"""Of the work for exploring."""
_WORK_FOR_AN_EXAMPLE = 15 * 10**6
"""A kind gets at most one example for this much of the work for exploring."""
_SHARE_OF_TIME = 0.1
_MOST_DRAWS = 64
_CHEAP_DRAWS = 16
_WORK_FOR_DRAWS = 8 * 10**6


class DataSearch:
    def __init__(self, case_search: CaseSearch, settings: Settings) -> None:
        self.cautions: list[Example] = []
        """One for each kind, at the smallest sizes found."""
        self._search = case_search
        self._case = case_search.case
        self._settings = settings
        self._origin = Origin.SWEEP if settings.at is None else Origin.REQUESTED
        budget = case_search.plan.budget
        seconds = budget.seconds and budget.seconds * _SHARE_OF_TIME
        self._budget: Budget = replace(budget, memory=min(budget.memory, MOST_BYTES), seconds=seconds)
        # Another draw is another seed, with which such a `let` would make other buffers at the same sizes.
        self._has_draws = not any("rng" in value.names for value in self._case.let.values())
        self._failures: dict[tuple[Sizes, DataKind], Reply] = {}
        """None is run again, so a flaky one cannot vanish."""
        self._tried: Counter[DataKind] = Counter()
        self._skipped: defaultdict[DataKind, list[str]] = defaultdict(list)
        self._too_large = False

    def extend(self, conclusion: Conclusion, first: Iterable[Mapping[str, int]]) -> Conclusion:
        """`first` are sizes that failed before."""
        if any(not bug.excused for bug in conclusion.bugs):
            return conclusion
        exact = self._settings.at is not None
        passes = dict.fromkeys(self._search.examples, 0.0) if exact else conclusion.boundary_passes
        samples = {sizes: work for sizes, work in passes.items() if self._is_fit(sizes)}
        kinds = special_kinds(self._case)
        if passes:
            kinds = Data(self._search.case_sizes.scope(min(passes)), DataKind.MIXED).suitable(kinds)
        self._too_large = (
            bool(kinds) and any(self._search.order(s)[0] > MOST_BYTES for s in passes) and not samples
        )
        if not samples:
            return conclusion
        saved = [s for s in self._search.known_sizes(first) if s in self._search.examples and self._is_fit(s)]
        found = {kind: self._explore(kind, samples, [] if exact else saved, len(kinds)) for kind in kinds}
        binding = [each for kind in kinds if not self._is_optional(kind) for each in found[kind]]
        if binding:
            conclusion = self._follow_up(conclusion, binding)
        if all(bug.excused for bug in conclusion.bugs):
            self.cautions = [
                c for kind in kinds if self._is_optional(kind) for c in self._caution(found[kind])
            ]
        return conclusion

    def not_run(self) -> Iterator[str]:
        if self._too_large:
            yield f"special kinds of data: they are for examples of up to {MOST_BYTES >> 20} MiB"
        for kind, reasons in self._skipped.items():
            yield f"{kind.phrase} in {len(reasons)} of {self._tried[kind]} examples: {reasons[0]}"

    def _is_fit(self, sizes: Sizes) -> bool:
        reply = self._search.examples[sizes].reply
        may_pass = reply.verdict is Verdict.PASS or (reply.is_excused and not reply.work.cost_a_worker)
        return may_pass and self._search.order(sizes)[0] <= MOST_BYTES

    def _is_optional(self, kind: DataKind) -> bool:
        return self._case.extremes.get(kind) is Policy.CAUTION

    def _explore(
        self, kind: DataKind, samples: Mapping[Sizes, float], saved: Sequence[Sizes], kind_count: int
    ) -> list[tuple[Sizes, Reply]]:
        """The first example of each bug. It goes on past those on record, which must not hide another."""
        found: dict[object, tuple[Sizes, Reply]] = {}
        deadline = self._budget.seconds and time.monotonic() + self._budget.seconds / kind_count
        work = self._budget.work * _SHARE_OF_A_KIND
        planned = (
            [(sizes, 0) for sizes in samples] if self._settings.at is not None else self._plan(kind, samples)
        )
        again = [(sizes, draw) for sizes in saved for draw in self._draws(sizes, 0)]
        spent = 0
        for number, (sizes, draw) in enumerate([*again, *planned], -len(again)):
            reply = self._search.examine(sizes, Scenario(kind, draw), self._origin)
            self._tried[kind] += 1
            if reply.verdict is Verdict.SKIPPED:
                self._skipped[kind].append(str(reply.skipped))
            if bug := self._example(sizes, reply).bug:
                self._failures.setdefault((sizes, kind), reply)
                if not reply.is_excused:
                    self._failures[sizes, kind] = reply
                found.setdefault(bug, (sizes, reply))
            # The plan goes by what basic data cost, and this kind may cost far more.
            spent += self._search.work_of(sizes, reply) * (number >= 0)
            is_late = deadline and number >= STYLES and time.monotonic() > deadline
            is_stuck = reply.verdict is Verdict.SKIPPED and reply.obstacle is Obstacle.BUDGET
            if (bug and not reply.is_excused) or is_stuck or is_late or spent > 8 * work:
                break
        return list(found.values())

    def _plan(self, kind: DataKind, samples: Mapping[Sizes, float]) -> list[tuple[Sizes, int]]:
        """Sizes and draws. Each fourfold range of bytes gets an equal share, and each style in turn."""
        rng, work = Random(f"{self._settings.seed} {kind}"), self._budget.work * _SHARE_OF_A_KIND
        by_size = sorted(samples, key=self._search.order)
        affordable = [sizes for sizes in by_size if samples[sizes] <= work] or by_size[:1]
        ranges = [
            list(each)
            for _, each in groupby(affordable, lambda s: self._search.order(s)[0].bit_length() // 2)
        ]
        spent, plan = [0.0] * len(ranges), list[tuple[Sizes, int]]()
        for turn in range(max(STYLES, self._budget.work // _WORK_FOR_AN_EXAMPLE // len(ranges))):
            for index, members in enumerate(ranges):
                sizes = rng.choice(members)
                if not turn or not index or spent[index] + samples[sizes] <= work / len(ranges):
                    spent[index] += samples[sizes]
                    plan.append((sizes, (STYLES * len(plan) + (turn + index) % STYLES) * self._has_draws))
            if turn >= STYLES - 1 and sum(spent) > work:
                break
        return list(dict.fromkeys(plan))

    def _draws(self, sizes: Sizes, first: int) -> range:
        """A few elements fall the right way in few draws, and cost little."""
        if not self._has_draws or self._settings.at is not None:
            return range(1)
        probe = self._search.probe(sizes)
        count = max(
            min(2048 // max(probe.nbytes, 1), _MOST_DRAWS),
            min(_WORK_FOR_DRAWS // probe.work, _CHEAP_DRAWS),
            1,
        )
        return range(first, first + count)

    def _worst(self, scenarios: Sequence[Scenario], sizes: Sizes, origin: Origin) -> Reply:
        """Of the draws from each scenario's on, with the work of them all."""
        worst, work = Reply(), Work()
        for kind, first in scenarios:
            for draw in self._draws(sizes, first):
                reply = self._failures.get((sizes, kind)) or self._search.examine(
                    sizes, Scenario(kind, draw), origin
                )
                work += reply.work
                if reply.verdict.is_failure:
                    self._failures[sizes, kind] = reply
                    worst = reply if not worst.verdict.is_failure or not reply.is_excused else worst
                if reply.verdict.is_failure or (
                    reply.verdict is Verdict.SKIPPED and reply.obstacle is Obstacle.BUDGET
                ):
                    break
            if worst.verdict.is_failure and not worst.is_excused:
                break
        return amended(worst, work=work)

    def _follow_up(self, conclusion: Conclusion, found: list[tuple[Sizes, Reply]]) -> Conclusion:
        by_bug = {self._example(sizes, reply).bug: (sizes, reply) for sizes, reply in reversed(found)}
        starts = [sizes for sizes, _ in by_bug.values()]
        scenarios = [reply.scenario for _, reply in by_bug.values()]
        for sizes, reply in by_bug.values():
            self._search.note_known_failures(sizes, reply)
        more = partial(self._worst, scenarios)
        if self._settings.at is not None:
            return self._search.add_to_requested(starts[0], more(starts[0], Origin.REQUESTED))
        return self._search.follow_up(conclusion, starts, more, self._budget, self._settings.seed)

    def _caution(self, found: list[tuple[Sizes, Reply]]) -> Iterator[Example]:
        """None for a bug on record that has shown on other data."""
        shown = self._search.shown
        news = [
            each
            for each in found
            if any(f.known_failure not in shown and not f.noted for f in each[1].findings)
        ]
        if not news:
            return
        start, first = news[-1]
        replies = {start: first}

        def run(sizes: Sizes, origin: Origin, _: bool) -> Result:
            reply = replies[sizes] = replies.get(sizes) or self._worst([first.scenario], sizes, origin)
            return Result(self._example(sizes, reply).bug, self._search.work_of(sizes, reply))

        exact = self._settings.at is not None
        smallest = start if exact else smallest_like(self._search.problem(run), self._budget, start)
        yield self._example(smallest, replies[smallest])

    def _example(self, sizes: Sizes, reply: Reply) -> Example:
        return Example(self._search.case_sizes.named(sizes), self._origin, reply)
