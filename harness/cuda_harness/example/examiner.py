"""Running examples of one test on a back end."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cuda_harness.backends.protocol import Backend, Builds
from cuda_harness.build import Program, UnknownName
from cuda_harness.errors import OverBudget, Unsupported
from cuda_harness.example.audit import Auditor
from cuda_harness.example.checks import ExampleChecks
from cuda_harness.example.data import Data
from cuda_harness.example.excuses import excused
from cuda_harness.example.execution import refusals
from cuda_harness.example.geometry import Geometry, planned_launches, program_for
from cuda_harness.example.launches import NewKernel, Script
from cuda_harness.example.request import DataKind, Monitor, Phase, Reply, Request
from cuda_harness.findings import Check, Finding, Verdict
from cuda_harness.spec import Case, Scope
from cuda_harness.spec.case import LaunchSpec, Variant

_BOUNDS_CHECKS = {Check.BOUNDS, Check.BOUNDS_OPTIMIZED}


class Examiner:
    def __init__(self, case: Case, variant: Variant, seed: int, backend: Backend, monitor: Monitor) -> None:
        self._case = case
        self._variant = variant
        self._seed = seed
        self._backend = backend
        self._monitor = monitor
        self._auditor = Auditor()
        self._loop_kernels: list[str] = []
        self._last_built: tuple[Program, Builds] | None = None
        """The back end remembers it too, but asking takes two announcements."""
        buffers = case.buffers.values()
        self._kinds_differ = any(spec.seeded or (spec.fill and "rng" in spec.fill.names) for spec in buffers)

    def examine(self, request: Request) -> Reply:
        """Raises `CaseError` for a fault that is not the kernel's."""
        scope = self._scope.at(request.sizes)
        while True:
            reply = Reply()
            try:
                with np.errstate(all="ignore"):
                    self._try_kinds(scope, request, reply)
            except NewKernel as new:
                self._loop_kernels.append(new.name)
                continue
            except (Unsupported, OverBudget) as cause:
                reply.skipped, reply.over_budget = str(cause), isinstance(cause, OverBudget)
                reply.unsupported = not reply.over_budget
                reply.checks = reply.checks if reply.verdict.is_failure else set()
            reply.cost_a_worker = self._backend.lost
            reply.checks.difference_update(reply.dropped)
            if reply.checks & _BOUNDS_CHECKS:
                reply.checks.discard(Check.GUARD_BANDS)
            return reply

    @cached_property
    def _scope(self) -> Scope:
        """It runs `reference.py`, which may raise."""
        return Scope(self._case, self._variant, {}, self._seed)

    def _try_kinds(self, scope: Scope, request: Request, reply: Reply) -> None:
        for kind in request.kinds if self._kinds_differ else request.kinds[:1]:
            before = reply.verdict, reply.is_excused
            if findings := self._try_kind(scope, kind, request, reply):
                seen = {(finding.precedence, finding.locations) for finding in reply.findings}
                reply.findings += (f for f in findings if (f.precedence, f.locations) not in seen)
            if (verdict := reply.verdict, reply.is_excused) != before:
                reply.kind = kind
            if self._backend.lost or verdict is Verdict.TIMEOUT:
                return
            # A fault on record must not hide one in other data.
            if verdict.is_failure and not reply.is_excused and not request.exhaustive:
                return

    def _try_kind(self, scope: Scope, kind: DataKind, request: Request, reply: Reply) -> list[Finding]:
        self._monitor.announce(Phase.HOST)
        data = Data(scope, kind)
        planned = planned_launches(data)
        builds = self._build(scope, planned)
        reply.checks.add(Check.LAUNCH)
        reply.warnings.update(builds.warnings)
        reply.shared_arrays = builds.compiled.shared_arrays
        # Before any data is made, as the sizes that break a limit are often huge.
        refused = [
            found for _, geometry in planned for found in refusals(geometry, builds.limits(geometry.kernel))
        ]
        if refused and Verdict.INVALID_LAUNCH not in self._case.allow:
            return excused(refused, scope)
        return ExampleChecks(
            data, Script(data, planned, builds.compiled), builds, request, self._auditor, self._monitor, reply
        ).run()

    def _build(self, scope: Scope, planned: Sequence[tuple[LaunchSpec, Geometry]]) -> Builds:
        program = program_for(scope, [geometry.kernel for _, geometry in planned] + self._loop_kernels)
        if self._last_built and self._last_built[0] == program:
            return self._last_built[1]
        self._monitor.announce(Phase.COMPILE)
        try:
            self._last_built = program, self._backend.build(program)
            return self._last_built[1]
        except UnknownName as unknown:
            names = [*(spec.kernel for spec, _ in planned), *(name for name, _ in self._case.symbols)]
            spans = [name.span for name in names if scope.substitute(name) == unknown.name]
            spans += [self._case.launch_loop.span] if self._case.launch_loop else []
            raise spans[0].error(unknown.problem, unknown.hint) from None
        finally:
            self._monitor.announce(Phase.HOST)
