"""One test: the search, and the examples that it asks for."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

from msgspec.structs import replace

from cuda_harness.example.checks import NOT_JUDGED
from cuda_harness.example.excuses import entries_at, excused, is_named_by
from cuda_harness.example.request import Bounds, LazyPass, Obstacle, Reply, Request
from cuda_harness.findings import Check, Finding, Verdict
from cuda_harness.report.record import ExampleRecord
from cuda_harness.runner.case_sizes import CaseSizes
from cuda_harness.runner.examples import Example
from cuda_harness.runner.profiles import Plan
from cuda_harness.runner.race_budget import RaceBudget
from cuda_harness.runner.recovery import RestartingWorker
from cuda_harness.runner.settings import Settings
from cuda_harness.search import Bug, Conclusion, NothingAdmissible, Origin, Problem, Result, Sizes, search
from cuda_harness.spec import Case

_REPLAY_ALLOWANCE = 10**11
_FIRST_STEP_ALLOWANCE = 2**35


class CannotRun(Exception):
    """The test is skipped, for this reason."""


class CaseSearch:
    def __init__(
        self,
        case: Case,
        case_sizes: CaseSizes,
        plan: Plan,
        worker: RestartingWorker,
        progress: Callable[[ExampleRecord], None] | None,
    ) -> None:
        self.case = case
        self.case_sizes = case_sizes
        self.examples: dict[Sizes, Example] = {}
        self.would_pass: frozenset[LazyPass] | None = None
        """The lazy outputs that every example so far would have accepted."""
        self.warnings: set[str] = set()
        self.shown: set[int] = set()
        """The known failures that have, by their position."""
        self._checker = RaceBudget(plan)
        self._plan = plan
        self._worker = worker
        self._progress = progress
        self._first_steps: Sequence[Sizes] = ()
        self._probe = cache(case_sizes.probe)

    def explore(self, settings: Settings, first: Iterable[Mapping[str, int]]) -> Conclusion:
        case_sizes, size_names = self.case_sizes, self.case.size_names
        regressions = [
            tuple(map(each.__getitem__, size_names)) for each in first if set(each) == set(size_names)
        ]
        try:
            self._first_steps = case_sizes.survey()
            problem = Problem(
                case_sizes.axes,
                case_sizes.strides(),
                case_sizes.limits,
                self._probe,
                self._run,
                self._awaited,
                self._first_steps,
            )
            conclusion = search(
                problem, self._plan.budget, seed=settings.seed, first=regressions, sweep=settings.sweep
            )
        except NothingAdmissible:
            raise self.case.nothing_admissible() from None
        return dataclasses.replace(conclusion, bugs=self._confirmed(conclusion.bugs))

    def run_at(self, chosen: Mapping[str, int]) -> Conclusion:
        size_names = self.case.size_names
        if set(chosen) != set(size_names):
            raise CannotRun(
                f"--cuda-at gives {', '.join(chosen)}, "
                f"but this case's sizes are {', '.join(size_names) or 'none'}"
            )
        sizes = tuple(chosen[name] for name in size_names)
        if (probe := self._probe(sizes)) is None:
            raise CannotRun("the sizes of --cuda-at do not meet `require`")
        if probe.nbytes > self._plan.budget.memory and not probe.refused:
            raise CannotRun(
                f"the sizes of --cuda-at need {probe.nbytes:,} bytes of buffers: raise --cuda-memory"
            )
        reply = self._worker.examine(Request(self.case_sizes.named(sizes), exhaustive=True))
        example = self._keep(sizes, Origin.REQUESTED, reply)
        bugs = [Bug(example.bug, example.reply.is_excused, sizes, sizes, None)] if example.bug else []
        return Conclusion(bugs, None, {})

    def conclusion_so_far(self) -> Conclusion:
        """For a search that was cut short."""
        found: dict[object, list[Sizes]] = {}
        for sizes, example in self.examples.items():
            if example.bug:
                found.setdefault(example.bug, []).append(sizes)
        return Conclusion(
            [Bug(key, False, sizes[0], min(sizes), None) for key, sizes in found.items()], None, {}
        )

    def order(self, sizes: Sizes) -> tuple[int, Sizes]:
        """Of sizes that have run, the smallest first."""
        probe = self._probe(sizes)
        assert probe is not None
        return probe.nbytes, sizes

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
        found = excused([*reply.findings, *findings], self.case_sizes.scope(sizes))
        amended = replace(reply, checks=reply.checks | {check}, findings=tuple(found))
        return self._keep(sizes, example.origin, amended)

    def _run(self, sizes: Sizes, origin: Origin, thorough: bool) -> Result:
        probe = self._probe(sizes)
        assert probe is not None
        request = self._checker.limit(
            self._plan.request(self.case_sizes.named(sizes), probe, thorough), origin
        )
        if sizes in self._first_steps and not self._plan.on_gpu:
            request = replace(request, allowance=_FIRST_STEP_ALLOWANCE)
        reply = self._worker.examine(
            request if self.would_pass == frozenset() else replace(request, audit=True)
        )
        reply = self._checker.charge(request, reply, probe)
        if reply.obstacle is Obstacle.UNSUPPORTED and not reply.verdict.is_failure and not self.examples:
            self.warnings |= reply.audit.warnings
            raise CannotRun(reply.skipped)
        if (lazy := reply.audit.would_pass) is not None:
            self.would_pass = lazy if self.would_pass is None else self.would_pass & lazy
        if reply.verdict.is_failure and not reply.is_excused:
            # A check that was left out might give the verdict on record.
            listed = (
                each for entry in entries_at(self.case_sizes.scope(sizes)).values() for each in entry.verdicts
            )
            if any(verdict.rank < reply.verdict.rank for verdict in listed):
                reply = self._replay_in_full(request.sizes, reply)
        too_large = reply.verdict is Verdict.SKIPPED and reply.obstacle is Obstacle.BUDGET
        reply = self._checker.without_a_doubtful_pass(reply)
        example = self._keep(sizes, origin, reply)
        return Result(
            bug=example.bug,
            work=self._plan.work_done(reply, probe),
            excused=example.reply.is_excused,
            needs_thorough=reply.kind is not request.kinds[0],
            skipped=too_large,
            inconclusive=reply.verdict is Verdict.SKIPPED,
            capped_work=self._plan.checker_work(reply, probe),
            strides=self.case_sizes.strides_in(reply.trace),
        )

    def _awaited(self, sizes: Sizes) -> bool:
        waiting = (entry for index, entry in enumerate(self.case.known_failures) if index not in self.shown)
        return any(self.case_sizes.scope(sizes).holds(entry.when) for entry in waiting)

    def _replay_in_full(self, sizes: dict[str, int], reply: Reply) -> Reply:
        """With the checks that a budget left out, where they could give a verdict that ranks higher."""
        lacks_bounds = Check.BOUNDS_OPTIMIZED in reply.checks and Check.BOUNDS not in reply.checks
        lacks_races = reply.obstacle is Obstacle.BUDGET and reply.verdict.rank >= Verdict.TIMEOUT.rank
        if not lacks_bounds and not lacks_races:
            return reply
        again = self._worker.examine(Request(sizes, (reply.kind,), Bounds.DEBUG, allowance=_REPLAY_ALLOWANCE))
        return again if again.verdict.rank <= reply.verdict.rank else reply

    def _keep(self, sizes: Sizes, origin: Origin, reply: Reply) -> Example:
        self.warnings |= reply.audit.warnings
        if reply.verdict.is_failure:
            entries = entries_at(self.case_sizes.scope(sizes)).items()
            self.shown.update(
                index for index, entry in entries if any(is_named_by(entry, each) for each in reply.findings)
            )
        if reply.is_excused and self.case.expect and Check.VALUES not in {*reply.checks, *reply.dropped}:
            reply = reply.without([Check.VALUES], NOT_JUDGED)
        earlier = self.examples.get(sizes)
        example = Example(self.case_sizes.named(sizes), earlier.origin if earlier else origin, reply)
        if not (earlier and reply.verdict is Verdict.SKIPPED):
            self.examples[sizes] = example
        if self._progress:
            self._progress(example.record())
        return example
