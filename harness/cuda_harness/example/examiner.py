"""Running examples of one test on a back end."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial, reduce
from operator import or_

import numpy as np
from msgspec.structs import replace

from cuda_harness.backends.coverage import Lines
from cuda_harness.backends.monitor import Monitor, Phase
from cuda_harness.backends.protocol import Backend, Builds
from cuda_harness.build import Program, UnknownName
from cuda_harness.errors import CaseError, OverBudget, Unsupported
from cuda_harness.example.audit import Auditor
from cuda_harness.example.calls import HostCalls
from cuda_harness.example.checks import ExampleChecks
from cuda_harness.example.data import BlankData, Data
from cuda_harness.example.dtypes import Array
from cuda_harness.example.excuses import excused
from cuda_harness.example.execution import EMULATED, LOCATING, ON_THE_CPU, PLAIN, Executions
from cuda_harness.example.far import examine_far
from cuda_harness.example.host import Host
from cuda_harness.example.influence import Influence
from cuda_harness.example.launch_loop import LaunchLoop
from cuda_harness.example.launches import LaunchList
from cuda_harness.example.request import (
    BASIC_KINDS,
    DataKind,
    Obstacle,
    Reply,
    Request,
    Scenario,
    Study,
    Work,
)
from cuda_harness.example.script_calls import ScriptCalls
from cuda_harness.example.shrinking import can_shrink, values_that_matter
from cuda_harness.example.special_values import Answers, NoAnswer
from cuda_harness.findings import Finding, Verdict
from cuda_harness.spec import Case, Scope
from cuda_harness.spec.case import Variant

DRY_RUN_FIRST = 4 << 20
"""From this many bytes of buffers, a call is first made dry, in case its launches are refused."""
_MOST_TRIALS = 300
_MOST_STEPS_IN_TRIALS = 2 * 10**9


class Examiner:
    def __init__(self, case: Case, variant: Variant, seed: int, backend: Backend, monitor: Monitor) -> None:
        self._case = case
        self._variant = variant
        self._seed = seed
        self._backend = backend
        self._monitor = monitor
        self._auditor = Auditor()
        self._told: set[Lines] = set()
        self._loop_kernels: list[str] = []
        self._last_built: tuple[Program, Builds] | None = None
        """The back end remembers it too, but asking takes two announcements."""
        buffers = case.buffers.values()
        self._kinds_differ = any(spec.seeded or (spec.fill and "rng" in spec.fill.names) for spec in buffers)

    def examine(self, request: Request) -> Reply:
        """Raises `CaseError` for a fault that is not the kernel's."""
        if request.study is Study.BUILDS:
            return self._build()
        scope = self._scope.at(request.sizes, Scenario(request.kinds[0], request.draw).seed(self._seed))
        if request.explain:
            return self._explain(scope, request)
        return self._study(scope, request) if request.study else self._examine(scope, request)

    def _examine(self, scope: Scope, request: Request, edited: Mapping[str, Array] | None = None) -> Reply:
        executions = Executions(self.builds_for, request.allowance, self._monitor)
        checks, reply = ExampleChecks(request, executions, self._auditor), Reply()
        try:
            with np.errstate(all="ignore"):
                for kind in request.kinds if self._kinds_differ else request.kinds[:1]:
                    self._monitor.announce(Phase.HOST)
                    data = (BlankData if request.dry and self._case.calls else Data)(
                        scope, kind, edited, request.aim
                    )
                    reply = _with_findings(reply, *self._try(data, request, executions, checks), kind)
                    if self._is_settled(reply, request):
                        break
        except NoAnswer as cause:
            reply = replace(reply, skipped=str(cause))
        except OverBudget as cause:
            reply = replace(reply, skipped=str(cause), obstacle=Obstacle.BUDGET)
        except Unsupported as cause:
            reply = replace(reply, skipped=str(cause), obstacle=Obstacle.UNSUPPORTED)
        reply = checks.complete(
            replace(reply, work=Work(cost_a_worker=True)) if self._backend.lost else reply
        )
        return reply if request.explain else self._with_new_lines(reply, executions.lines)

    def _study(self, scope: Scope, request: Request) -> Reply:
        executions = Executions(self.builds_for, request.allowance, self._monitor)
        executions.decisions = {}
        data = Data(scope, request.kinds[0], aim=request.aim)
        self._monitor.announce(Phase.HOST)
        try:
            with np.errstate(all="ignore"):
                if request.study is Study.ADDRESSING:
                    return examine_far(scope, self.host_for, executions)
                if request.study is Study.INFLUENCE:
                    influence = Influence(data, self.host_for, executions)
                    return Reply(influences=tuple(map(influence.of, request.operands)), work=executions.work)
                executions.run(self.host_for(data), ON_THE_CPU)
                return Reply(decisions=executions.decisions, work=executions.work)
        except (OverBudget, Unsupported) as cause:
            obstacle = Obstacle.BUDGET if isinstance(cause, OverBudget) else Obstacle.UNSUPPORTED
            return Reply(skipped=str(cause), obstacle=obstacle, work=executions.work)

    def _build(self) -> Reply:
        """At the least of each size. Few programs depend on the sizes, or on `require`."""
        least = {each.name: each.min or each.values for each in self._case.sizes}
        sizes = {name: int(np.min(self._scope.evaluate(each))) for name, each in least.items() if each}
        host = self.host_for(Data(self._scope.at(sizes), DataKind.MIXED))
        for build in (PLAIN, LOCATING, EMULATED):
            with suppress(Unsupported):
                Executions(self.builds_for, None, self._monitor).has(host, build)
        return Reply()

    def _with_new_lines(self, reply: Reply, lines: set[Lines]) -> Reply:
        if not (news := lines - self._told):
            return reply
        self._told |= news
        return replace(reply, lines=reduce(or_, news))

    def host_for(self, data: Data) -> Host:
        if self._case.launch_loop:
            return LaunchLoop(data, self._case.launch_loop, self._loop_kernels)
        if self._case.source.is_a_script:
            return ScriptCalls(data)
        return HostCalls(data) if self._case.calls else LaunchList(data)

    def builds_for(self, host: Host) -> Builds:
        if self._last_built and (self._last_built[0] is host.program or self._last_built[0] == host.program):
            self._last_built = host.program, self._last_built[1]  # The next comparison is then the quick one.
            return self._last_built[1]
        self._monitor.announce(Phase.COMPILE)
        try:
            self._last_built = host.program, host.build(self._backend)
            return self._last_built[1]
        except UnknownName as unknown:
            raise host.span_of(unknown.name).error(unknown.problem, unknown.hint) from None
        finally:
            self._monitor.announce(Phase.HOST)

    @cached_property
    def _scope(self) -> Scope:
        """It runs `reference.py`, which may raise."""
        return Scope(self._case, self._variant, {}, self._seed)

    def _try(
        self, data: Data, request: Request, executions: Executions, checks: ExampleChecks
    ) -> tuple[list[Finding], str]:
        """The findings, and what was printed."""
        # A script sees the data, so what it launches on blank data proves nothing.
        is_cpp = self._case.calls and not self._case.source.is_a_script
        if is_cpp and not request.dry and data.nbytes >= DRY_RUN_FIRST:
            with suppress(Unsupported):
                findings = executions.run_dry(self.host_for(BlankData(data.scope, DataKind.MIXED)))
                if refused := [
                    each for each in findings if each.verdict is Verdict.INVALID_LAUNCH and each.fails
                ]:
                    return excused(refused, data.scope), ""
        if not data.is_special:
            return checks.run(self.host_for(data)), executions.finish_kind()
        answers = Answers(data)  # First, so that the kernel never sees what the reference refuses.
        findings = checks.run(self.host_for(data))
        counted = list(filter(answers.counts, findings))
        is_refused = counted != findings and all(each.noted for each in counted)
        if is_refused or (not request.values and answers.are_partial):
            raise NoAnswer("the reference has no single answer for some of it")
        return counted, executions.finish_kind()

    def _explain(self, scope: Scope, request: Request) -> Reply:
        work = Work()

        def failure(request: Request, edited: Mapping[str, Array] | None) -> Finding | None:
            nonlocal work
            if self._backend.lost or work.executions > _MOST_TRIALS or work.steps > _MOST_STEPS_IN_TRIALS:
                raise OverBudget("no more trials")
            try:
                reply = self._examine(scope, request, edited)
            except CaseError:
                reply = Reply()
            work += replace(reply.work, executions=1)
            if reply.obstacle is Obstacle.BUDGET:
                raise OverBudget("no more trials")
            return next((f for f in reply.findings if f.verdict is request.explain and not f.noted), None)

        kind, values = request.kinds[0], ""
        if not can_shrink(data := Data(scope, kind, aim=request.aim)):
            return Reply()
        others = (replace(request, kinds=(other,)) for other in BASIC_KINDS if other is not kind)
        with suppress(OverBudget), np.errstate(all="ignore"):
            # What fails on every basic kind does not turn on the values.
            if kind not in BASIC_KINDS or not all(failure(each, None) for each in others):
                values = values_that_matter(data, partial(failure, request))
        return Reply(work=Work(cost_a_worker=self._backend.lost), values=values)

    def _is_settled(self, reply: Reply, request: Request) -> bool:
        if self._backend.lost or request.dry or reply.verdict is Verdict.TIMEOUT:
            return True
        # A fault on record must not hide one in other data.
        return reply.verdict.is_failure and not reply.is_excused and not request.exhaustive


def _with_findings(reply: Reply, findings: list[Finding], output: str, kind: DataKind) -> Reply:
    """Those of one more kind of data."""
    if not findings:
        return reply
    seen = {(finding.precedence, finding.locations) for finding in reply.findings}
    # Two builds may have made the same one.
    distinct = {(each.precedence, each.locations, each.message): each for each in findings}
    new = (finding for key, finding in distinct.items() if key[:2] not in seen)
    output = reply.output if reply.verdict.is_failure else output
    more = replace(reply, findings=(*reply.findings, *new), output=output)
    has_same_verdict = (more.verdict, more.is_excused) == (reply.verdict, reply.is_excused)
    return more if has_same_verdict else replace(more, kind=kind)
