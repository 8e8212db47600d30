"""One test: the search, and the examples that it asks for."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import filterfalse

from msgspec.structs import replace

from cuda_harness.example.checks import NOT_JUDGED
from cuda_harness.example.excuses import entries_at, excused, is_named_by
from cuda_harness.example.request import (
    BASIC_KINDS,
    STYLES,
    LazyPass,
    Obstacle,
    Reply,
    Request,
    Scenario,
)
from cuda_harness.findings import Check, Finding, Verdict
from cuda_harness.report.record import ExampleRecord
from cuda_harness.runner.case_sizes import CaseSizes
from cuda_harness.runner.examples import Example
from cuda_harness.runner.far_examples import FarExamples
from cuda_harness.runner.guidance import Guide
from cuda_harness.runner.lookahead import Job
from cuda_harness.runner.overtime import Overtime
from cuda_harness.runner.profiles import Plan
from cuda_harness.runner.race_budget import RaceBudget
from cuda_harness.runner.recovery import RestartingWorker
from cuda_harness.runner.settings import Settings
from cuda_harness.runner.studies import Studies
from cuda_harness.search import (
    Budget,
    Bug,
    Conclusion,
    NothingAdmissible,
    Origin,
    Probe,
    Problem,
    Result,
    Sizes,
    follow_up,
    search,
)
from cuda_harness.search.problem import Forecast
from cuda_harness.spec import Case

_REPLAY_ALLOWANCE = 10**11
_FIRST_STEP_ALLOWANCE = 2**35
_SHARE_OF_A_STUDY = 0.25
_SHARES_OF_MEMORY = 16
_SMALL_BYTES = 1 << 14

MoreData = Callable[[Sizes, Origin], Reply]
"""Runs an example on special data."""


class CannotRun(Exception):
    """The test is skipped, for this reason."""


class CaseSearch:
    def __init__(
        self,
        case: Case,
        case_sizes: CaseSizes,
        plan: Plan,
        worker: RestartingWorker,
        progress: Callable[[ExampleRecord], None],
    ) -> None:
        self.case = case
        self.case_sizes = case_sizes
        self.examples: dict[Sizes, Example] = {}
        self.far_examples = FarExamples(case_sizes, worker)
        """The failures among them are in `examples` too."""
        self.special_passes: dict[Scenario, tuple[Sizes, Scenario]] = {}
        """A small one for each aim, and for each style of each kind."""
        self.would_pass: frozenset[LazyPass] | None = None
        """The lazy outputs that every example so far would have accepted."""
        self.warnings: set[str] = set()
        self.shown: set[int] = set()
        """The known failures that have, by their position."""
        self._checker = RaceBudget(plan)
        self.overtime = Overtime(plan.budget)
        self.plan = plan
        self.worker = worker
        self._progress = progress
        self.first_steps: Sequence[Sizes] = ()
        self._probe = case_sizes.probe

    def explore(self, settings: Settings, first: Iterable[Mapping[str, int]]) -> Conclusion:
        try:
            self.first_steps = self.case_sizes.survey()
            if settings.guided and self.case_sizes.axes:
                self._take_guidance()
            conclusion = search(
                dataclasses.replace(self.problem(self._run), expect=self._expect_sweep),
                self.plan.budget,
                seed=settings.seed,
                first=filterfalse(self.far_examples.overflows, self.known_sizes(first)),
                sweep=settings.sweep,
            )
        except NothingAdmissible:
            raise self.case.nothing_admissible() from None
        return dataclasses.replace(conclusion, bugs=self._confirmed(conclusion.bugs))

    def follow_up(
        self, earlier: Conclusion, starts: list[Sizes], more: MoreData, budget: Budget, seed: int
    ) -> Conclusion:
        """Shrinks the failures at `starts`, and looks for their pattern, with `more` in every example."""
        first = [*starts, *(bug.smallest for bug in earlier.bugs)]
        later = follow_up(self.problem(partial(self._run, more=more)), budget, seed=seed, first=first)
        return self.joined(earlier, dataclasses.replace(later, bugs=self._confirmed(later.bugs)))

    def joined(self, earlier: Conclusion, later: Conclusion) -> Conclusion:
        bugs, pattern = list(later.bugs), later.pattern
        keys = {self.examples[bug.smallest].bug for bug in bugs}
        bugs += (bug for bug in earlier.bugs if self.examples[bug.smallest].bug not in keys)
        if pattern and not all(pattern.holds(sizes) for sizes, each in self.examples.items() if each.bug):
            pattern = None
        # The passes that it contradicts never saw the data that fails.
        for sizes in list(filter(pattern.holds, self.examples)) if pattern else ():
            if self.examples[sizes].reply.verdict is Verdict.PASS:
                del self.examples[sizes]
        return dataclasses.replace(earlier, bugs=bugs, pattern=pattern)

    def problem(self, run: Callable[[Sizes, Origin, bool], Result]) -> Problem:
        sizes = self.case_sizes
        return Problem(
            sizes.axes, sizes.strides(), sizes.limits, self._probe, run, self._awaited, self.first_steps
        )

    def known_sizes(self, named: Iterable[Mapping[str, int]]) -> list[Sizes]:
        """Those that have this case's names."""
        names = self.case.size_names
        return [tuple(map(each.__getitem__, names)) for each in named if set(each) == set(names)]

    def examine(self, sizes: Sizes, scenario: Scenario, origin: Origin) -> Reply:
        """On one special kind of data. The example is not kept."""
        request = self._request(sizes, origin, thorough=False)
        reply = self._checker.charge(
            request, self.worker.examine_special(request, scenario), self.probe(sizes)
        )
        if reply.verdict is Verdict.PASS and (scenario.aim or self.probe(sizes).nbytes <= _SMALL_BYTES):
            self.special_passes[scenario._replace(draw=scenario.draw % STYLES)] = sizes, scenario
        return reply

    def studies(self) -> Studies:
        return Studies(self.case_sizes, self.worker.study, self.plan.budget.work * _SHARE_OF_A_STUDY)

    def adopt_far(self, sizes: Sizes) -> None:
        """A failure counts like any other."""
        if sizes not in self.examples or not self.examples[sizes].bug:
            self._keep(sizes, self.far_examples[sizes].origin, self.far_examples[sizes].reply)

    def work_of(self, sizes: Sizes, reply: Reply) -> int:
        return self.plan.work_done(reply, self.probe(sizes))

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
        is_too_large = probe.nbytes > self.plan.budget.memory and not probe.refused
        if self.far_examples.overflows(sizes) or (
            is_too_large and self.far_examples.examine(sizes, Origin.REQUESTED).bug
        ):
            return self._conclude_at(sizes, self.far_examples[sizes].reply)
        if is_too_large:
            checked = (
                "" if self.far_examples[sizes].reply.skipped else ". Their addressing alone shows no fault"
            )
            raise CannotRun(
                f"the sizes of --cuda-at need {probe.nbytes:,} bytes of buffers: raise --cuda-memory{checked}"
            )
        reply = self.worker.examine(Request(self.case_sizes.named(sizes), exhaustive=True))
        return self._conclude_at(sizes, self.far_examples.with_any_overflow(sizes, reply))

    def add_to_requested(self, sizes: Sizes, special: Reply) -> Conclusion:
        return self._conclude_at(sizes, _worse(self.examples[sizes].reply, special))

    def _conclude_at(self, sizes: Sizes, reply: Reply) -> Conclusion:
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
        return self.probe(sizes).nbytes, sizes

    def probe(self, sizes: Sizes) -> Probe:
        probe = self._probe(sizes)
        assert probe is not None
        return probe

    def _take_guidance(self) -> None:
        guidance = self.case_sizes.guidance = Guide(self.case_sizes.space, self.studies()).explore()
        self.first_steps = [*self.first_steps, *(sizes for edge in guidance.edges for sizes in edge)]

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

    def _request(self, sizes: Sizes, origin: Origin, thorough: bool) -> Request:
        request = self.plan.request(self.case_sizes.named(sizes), self.probe(sizes), thorough)
        if origin is Origin.REQUESTED:
            return Request(request.sizes)
        if sizes in self.first_steps and not self.plan.on_gpu:
            return replace(request, allowance=_FIRST_STEP_ALLOWANCE)
        return self._checker.limit(request, origin)

    def _audited(self, request: Request) -> Request:
        return request if self.would_pass == frozenset() else replace(request, audit=True)

    def _expect_sweep(self, coming: Iterable[Forecast], later: bool) -> None:
        def job(each: Forecast) -> Job:
            return Job(self._audited(self._request(each.sizes, Origin.SWEEP, each.thorough)), each.work)

        self._expect(((each.sizes, job(each)) for each in coming), later)

    def expect_special(self, coming: Iterable[tuple[Sizes, Scenario]], origin: Origin) -> None:
        def job(sizes: Sizes, scenario: Scenario) -> Job:
            return Job(self._request(sizes, origin, thorough=False).on(scenario), self.probe(sizes).work)

        self._expect((sizes, job(sizes, scenario)) for sizes, scenario in coming)

    def _expect(self, coming: Iterable[tuple[Sizes, Job]], later: bool = False) -> None:
        """Only of the first example's build, and within a share of the memory."""
        if not self.examples:
            return
        first = next(iter(self.examples))
        build, most = self.probe(first).build, self.plan.budget.memory // _SHARES_OF_MEMORY
        fit = (
            job for sizes, job in coming if (its := self.probe(sizes)).build == build and its.nbytes <= most
        )
        self.worker.lookahead.expect(fit, self._request(first, Origin.SWEEP, thorough=False), later)

    def _run(self, sizes: Sizes, origin: Origin, thorough: bool, more: MoreData | None = None) -> Result:
        probe, request = self.probe(sizes), self._request(sizes, origin, thorough)
        reply = self.worker.examine(self._audited(request))
        reply = self.far_examples.with_any_overflow(sizes, self._checker.charge(request, reply, probe))
        if reply.obstacle is Obstacle.UNSUPPORTED and not reply.verdict.is_failure and not self.examples:
            self.warnings |= reply.audit.warnings
            raise CannotRun(reply.skipped)
        if (lazy := reply.audit.would_pass) is not None:
            self.would_pass = lazy if self.would_pass is None else self.would_pass & lazy
        if more and (reply.is_excused or not reply.verdict.is_failure):
            reply = _worse(reply, more(sizes, origin))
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
            work=(work := self.plan.work_done(reply, probe)),
            overtime=self.overtime.to_charge(reply, work) if origin.explores else 0,
            excused=example.reply.is_excused,
            needs_thorough=reply.kind in BASIC_KINDS[1:],
            skipped=too_large,
            inconclusive=reply.verdict is Verdict.SKIPPED,
            capped_work=self.plan.checker_work(reply, probe),
            strides=self.case_sizes.strides_in(reply.trace),
        )

    def _awaited(self, sizes: Sizes) -> bool:
        waiting = (entry for index, entry in enumerate(self.case.known_failures) if index not in self.shown)
        return any(self.case_sizes.scope(sizes).holds(entry.when) for entry in waiting)

    def _replay_in_full(self, sizes: dict[str, int], reply: Reply) -> Reply:
        """With the checks that a budget left out, where they could give a verdict that ranks higher."""
        if reply.obstacle is not Obstacle.BUDGET or reply.verdict.rank < Verdict.TIMEOUT.rank:
            return reply
        request = Request(sizes, (reply.kind,), allowance=_REPLAY_ALLOWANCE)
        if reply.kind in BASIC_KINDS:
            again = self.worker.examine(request)
        else:
            again = self.worker.examine_special(request, reply.scenario)
        return again if again.verdict.rank <= reply.verdict.rank else reply

    def note_known_failures(self, sizes: Sizes, reply: Reply) -> None:
        if reply.verdict.is_failure:
            entries = entries_at(self.case_sizes.scope(sizes)).items()
            self.shown.update(
                index for index, entry in entries if any(is_named_by(entry, each) for each in reply.findings)
            )

    def _keep(self, sizes: Sizes, origin: Origin, reply: Reply) -> Example:
        self.warnings |= reply.audit.warnings
        self.note_known_failures(sizes, reply)
        if (
            reply.is_excused
            and self.case.expect
            and not {Check.VALUES, Check.ADDRESSING} & {*reply.checks, *reply.dropped}
        ):
            reply = reply.without([Check.VALUES], NOT_JUDGED)
        earlier = self.examples.get(sizes)
        example = Example(self.case_sizes.named(sizes), earlier.origin if earlier else origin, reply)
        if not (earlier and reply.verdict is Verdict.SKIPPED):
            self.examples[sizes] = example
        self._progress(example.record())
        return example


def _worse(basic: Reply, special: Reply) -> Reply:
    """With the work of both. `basic` has no failure but excused ones."""
    is_news = special.verdict.is_failure and not (special.is_excused and basic.is_excused)
    return replace(special if is_news else basic, work=basic.work + special.work, audit=basic.audit)
