"""One test: the search, and the examples that it asks for."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from functools import cache

from msgspec.structs import replace

from cuda_harness.example.request import Bounds, Reply, Request
from cuda_harness.findings import Check, Finding, Verdict
from cuda_harness.report.record import ExampleRecord
from cuda_harness.runner.boundaries import Terrain
from cuda_harness.runner.checker import CheckerBudget
from cuda_harness.runner.evidence import Example
from cuda_harness.runner.known import entries_at
from cuda_harness.runner.profiles import Plan
from cuda_harness.runner.recovery import Resilient
from cuda_harness.runner.settings import Settings
from cuda_harness.search import Bug, Conclusion, NothingAdmissible, Origin, Problem, Result, Sizes, search
from cuda_harness.spec import Case

_REPLAY_ALLOWANCE = 10**11


class CannotRun(Exception):
    """The test is skipped, for this reason."""


class Inquiry:
    def __init__(
        self,
        case: Case,
        terrain: Terrain,
        plan: Plan,
        worker: Resilient,
        progress: Callable[[ExampleRecord], None] | None,
    ) -> None:
        self.case = case
        self.terrain = terrain
        self.examples: dict[Sizes, Example] = {}
        self.would_pass: set[tuple[str, str]] | None = None
        """The lazy outputs that every example so far would have accepted."""
        self._checker = CheckerBudget(plan)
        self._plan = plan
        self._worker = worker
        self._progress = progress
        self._probe = cache(terrain.probe)
        on_record = (verdict for entry in case.known_failures for verdict in entry.verdicts)
        self._may_excuse_values = any(verdict.rank >= Verdict.RACE.rank for verdict in on_record)

    def explore(self, settings: Settings, first: Iterable[Mapping[str, int]]) -> Conclusion:
        terrain, names = self.terrain, self.case.size_names
        problem = Problem(
            terrain.dimensions, terrain.strides(), terrain.limits, self._probe, self._run, self._awaited
        )
        regressions = [tuple(sizes[name] for name in names) for sizes in first if set(sizes) == set(names)]
        try:
            conclusion = search(
                problem, self._plan.budget, seed=settings.seed, first=regressions, sweep=settings.sweep
            )
        except NothingAdmissible:
            raise self.case.nothing_admissible() from None
        return dataclasses.replace(conclusion, bugs=self._confirmed(conclusion.bugs))

    def run_at(self, chosen: Mapping[str, int]) -> Conclusion:
        names = self.case.size_names
        if set(chosen) != set(names):
            raise CannotRun(
                f"--cuda-at gives {', '.join(chosen)}, but this case's sizes are {', '.join(names) or 'none'}"
            )
        sizes = tuple(chosen[name] for name in names)
        if (probe := self._probe(sizes)) is None:
            raise CannotRun("the sizes of --cuda-at do not meet `require`")
        if probe.nbytes > self._plan.budget.memory and not probe.refused:
            raise CannotRun(
                f"the sizes of --cuda-at need {probe.nbytes:,} bytes of buffers: raise --cuda-memory"
            )
        reply = self._worker.examine(Request(self.terrain.named(sizes), exhaustive=True))
        example = self._keep(sizes, Origin.REQUESTED, reply)
        bugs = [Bug(example.bug, example.excuse is not None, sizes, sizes, None)] if example.bug else []
        return Conclusion(bugs, None, {})

    def _confirmed(self, bugs: Iterable[Bug]) -> list[Bug]:
        """With every check, a wrong value at a large size may prove to be the race seen at a small one."""
        distinct: dict[object, Bug] = {}
        for bug in bugs:
            example = self.examples[bug.smallest]
            if not bug.excused or self._checker.is_needed:
                reply = self._replay_in_full(example.sizes, example.reply)
                example = self._keep(bug.smallest, example.origin, reply)
            distinct.setdefault(example.bug, bug)
        return list(distinct.values())

    def amend(self, sizes: Sizes, check: Check, findings: Iterable[Finding]) -> Example:
        """With what a later check found in an example."""
        example = self.examples[sizes]
        reply = example.reply
        amended = replace(reply, checks=reply.checks | {check}, findings=[*reply.findings, *findings])
        return self._keep(sizes, example.origin, amended)

    def _run(self, sizes: Sizes, origin: Origin, thorough: bool) -> Result:
        probe = self._probe(sizes)
        assert probe is not None
        request = self._checker.limit(self._plan.request(self.terrain.named(sizes), probe, thorough), origin)
        if thorough and self._may_excuse_values:  # A fault on record must not hide one in other data.
            request = replace(request, exhaustive=True)
        reply = self._worker.examine(request if self.would_pass == set() else replace(request, audit=True))
        self._checker.charge(request, reply, probe)
        if reply.unsupported and not reply.findings and not self.examples:
            raise CannotRun(reply.skipped)
        if reply.would_pass is not None:
            self.would_pass = (
                reply.would_pass if self.would_pass is None else self.would_pass & reply.would_pass
            )
        if reply.verdict.is_failure and (entries := entries_at(self.terrain.scope(sizes))):
            # A check that was left out might give the verdict on record.
            listed = {verdict for entry in entries for verdict in entry.verdicts}
            if reply.verdict not in listed and any(verdict.rank < reply.verdict.rank for verdict in listed):
                reply = self._replay_in_full(request.sizes, reply)
        too_large = reply.verdict is Verdict.SKIPPED and reply.over_budget
        inconclusive = self._checker.withhold_pass(reply) or reply.verdict is Verdict.SKIPPED
        example = self._keep(sizes, origin, reply)
        return Result(
            bug=example.bug,
            work=self._plan.work_done(reply, probe),
            excused=example.excuse is not None,
            needs_thorough=reply.kind is not request.kinds[0],
            skipped=too_large,
            inconclusive=inconclusive,
            capped_work=self._plan.checker_work(reply, probe),
            strides=self.terrain.shared_lengths(reply.shared_arrays) | reply.loop_blocks,
        )

    def _awaited(self, sizes: Sizes) -> bool:
        return any(
            all(example.excuse is not entry for example in self.examples.values())
            and self.terrain.scope(sizes).holds(entry.when)
            for entry in self.case.known_failures
        )

    def _replay_in_full(self, sizes: dict[str, int], reply: Reply) -> Reply:
        """With the checks that a budget left out, where they could give a verdict that ranks higher."""
        lacks_bounds = Check.BOUNDS_OPTIMIZED in reply.checks and Check.BOUNDS not in reply.checks
        lacks_races = reply.over_budget and reply.verdict.rank >= Verdict.TIMEOUT.rank
        if not lacks_bounds and not lacks_races:
            return reply
        again = self._worker.examine(Request(sizes, (reply.kind,), Bounds.EXACT, allowance=_REPLAY_ALLOWANCE))
        return again if again.verdict.rank <= reply.verdict.rank else reply

    def _keep(self, sizes: Sizes, origin: Origin, reply: Reply) -> Example:
        verdict = reply.verdict
        entries = entries_at(self.terrain.scope(sizes)) if verdict.is_failure else []
        excuse = next((entry for entry in entries if verdict in entry.verdicts), None)
        earlier = self.examples.get(sizes)
        example = Example(self.terrain.named(sizes), earlier.origin if earlier else origin, reply, excuse)
        if not (earlier and verdict is Verdict.SKIPPED):
            self.examples[sizes] = example
        if self._progress:
            self._progress(example.record())
        return example
