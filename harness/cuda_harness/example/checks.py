"""All the checks of an example, on one kind of data."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from cuda_harness.backends.protocol import Builds, Machine
from cuda_harness.errors import OverBudget, Unsupported
from cuda_harness.example.audit import Auditor
from cuda_harness.example.data import Data
from cuda_harness.example.excuses import excused
from cuda_harness.example.execution import LEAVES_NO_VALUES, POISON, Execution, Executions, spoils_values
from cuda_harness.example.launches import Script
from cuda_harness.example.memory import (
    OTHER_POISONS,
    SECOND_POISON,
    elements_that_differ,
    modified_inputs,
    result_depends_on_poison,
    unwritten_output,
)
from cuda_harness.example.request import Bounds, LazyPass, Monitor, Phase, Reply, Request
from cuda_harness.example.values import Judge
from cuda_harness.findings import Check, Finding, Verdict

RACE_CHECKS = frozenset({Check.RACES, Check.BARRIERS, Check.UNINITIALIZED})
PARTLY_JUDGED = "a known failure decides some elements, so only the others were checked"
NOT_JUDGED = "a known failure leaves none to check"
_RACE_VERDICTS = {
    Verdict.UNDEFINED_BEHAVIOR,
    Verdict.RACE,
    Verdict.BARRIER_DIVERGENCE,
    Verdict.UNINITIALIZED_READ,
}


class ExampleChecks:
    """Adds to `reply` the checks that ran, those that could not, and the work."""

    def __init__(
        self,
        data: Data,
        script: Script,
        builds: Builds,
        request: Request,
        auditor: Auditor,
        monitor: Monitor,
        reply: Reply,
    ) -> None:
        self._data = data
        self._builds = builds
        self._request = request
        self._auditor = auditor
        self._monitor = monitor
        self._reply = reply
        self._executions = Executions(data, script, builds, request.allowance, monitor, reply)
        self._stray_reads_matter = False

    def run(self) -> list[Finding]:
        findings = self._check_bounds() if self._request.bounds is not Bounds.OFF else []
        if self._request.values and not spoils_values(findings):
            findings += self._run_main()
        if self._request.races and self._may_go_on(findings):
            findings += self._check_races()
        if not self._reply.verdict.is_failure:
            self._reply.output = self._executions.output if findings else ""
        return self._excused(findings)

    def _excused(self, findings: list[Finding]) -> list[Finding]:
        return excused(findings, self._data.scope, self._stray_reads_matter) if findings else findings

    def _may_go_on(self, findings: list[Finding]) -> bool:
        """What follows a fault is mostly its echo. But a fault on record must not hide another."""
        if not spoils_values(findings):
            return True
        unexcused = [finding for finding in self._excused(findings) if finding.known_failure is None]
        return not spoils_values(unexcused) and all(f.verdict not in LEAVES_NO_VALUES for f in findings)

    def _check_bounds(self) -> list[Finding]:
        try:
            # Optimised code has accesses that the source has not, so only the debug build may accuse.
            if self._request.bounds is Bounds.OPTIMIZED and not self._run_checked(optimized=True):
                return []
            return self._run_checked(optimized=False)
        except Unsupported as cause:
            self._reply.dropped[Check.BOUNDS] = str(cause)
            return []

    def _run_checked(self, optimized: bool) -> list[Finding]:
        self._monitor.announce(Phase.COMPILE)
        if (machine := self._builds.bounds_checker(optimized)) is None:
            return []
        result = self._executions.run(machine, Phase.CHECKED_LAUNCH)
        self._reply.checks |= machine.checks
        if optimized or not self._request.values or not spoils_values(result.findings):
            return result.findings
        # The plain build would really make these accesses, so any values must come from this one.
        return result.findings + self._check_values(machine, Phase.CHECKED_LAUNCH, result)

    def _run_main(self) -> list[Finding]:
        machine = self._builds.main
        result = self._executions.run(machine, Phase.LAUNCH)
        self._reply.checks |= machine.checks
        findings = self._weigh_uninitialized_reads(machine, Phase.LAUNCH, result)
        if not result.finished and not spoils_values(findings):
            self._reply.skipped = "an allowed verdict ended the kernel, so there are no values to check"
        return findings + self._check_values(machine, Phase.LAUNCH, result)

    def _check_values(self, machine: Machine, phase: Phase, result: Execution) -> list[Finding]:
        if not result.finished or not self._may_go_on(result.findings):
            return []
        replay = cache(partial(self._executions.run, machine, phase))
        findings = list(modified_inputs(self._data, result))
        if not findings:  # Frees the copies before the reference needs the room.
            for buffer in result.copied_inputs:
                buffer.hold(self._data.initial(buffer.name))
        lazy: set[LazyPass] = set()
        for entry in self._data.scope.case.expect:
            judge = Judge(entry, self._data)
            if not judge.is_plainly_right(result.final):
                findings += self._faults_in(judge, result, replay)
            lazy.update(self._auditor.lazy_outputs(judge, self._request))
            self._reply.warnings.update(self._auditor.new_warnings(judge, self._request, result.final))
            self._reply.checks.add(Check.VALUES)
        self._reply.would_pass = lazy if self._reply.would_pass is None else self._reply.would_pass & lazy
        launch = {"launch": str(result.last_call)} if findings and result.last_call else {}
        return [
            self._executions.note_allowed(replace(each, details=launch | each.details)) for each in findings
        ]

    def _faults_in(self, judge: Judge, result: Execution, replay: Callable[..., Execution]) -> list[Finding]:
        """Past a known failure, only what stays the same under every poison is judged."""
        scope, key = self._data.scope, judge.entry.key
        unwritten = unwritten_output(key, scope, result, lambda: replay(SECOND_POISON))
        wrong = judge.findings(result.final)  # Even if unwritten: a broken reference is an error.
        spoilt = np.array(False)
        if (unwritten or wrong) and spoils_values(result.findings):
            # What a stray write has missed stays unwritten, but a stray read decides nothing else.
            others = (
                replay(POISON if _only_reads_stray(result) else each, POISON, each)
                for each in (POISON, *OTHER_POISONS)
            )
            spoilt = elements_that_differ(key, scope, result, others)
            if spoilt.any():
                self._stray_reads_matter = True
                self._reply.dropped[Check.VALUES] = NOT_JUDGED if spoilt.all() else PARTLY_JUDGED
        if unwritten and Verdict.UNWRITTEN_OUTPUT not in scope.case.allow:
            if self._excused([*result.findings, unwritten])[-1].known_failure is None:
                return [unwritten]
            spoilt = spoilt | elements_that_differ(key, scope, result, [replay(SECOND_POISON)])
        if spoilt.any():
            wrong = [] if spoilt.all() else judge.findings(result.final, ignoring=spoilt)
        return [unwritten, *wrong] if unwritten else wrong

    def _check_races(self) -> list[Finding]:
        try:
            self._monitor.announce(Phase.COMPILE)
            if (machine := self._builds.race_checker()) is None:
                return []
            result = self._executions.run(machine, Phase.RACE_CHECK)
            findings = self._weigh_uninitialized_reads(machine, Phase.RACE_CHECK, result)
        except (Unsupported, OverBudget) as cause:
            self._reply.over_budget |= isinstance(cause, OverBudget)
            self._reply.dropped |= dict.fromkeys(RACE_CHECKS, str(cause))
            return []
        if result.finished:
            self._reply.checks |= RACE_CHECKS
        else:
            self._reply.dropped |= dict.fromkeys(RACE_CHECKS, f"on the CPU, {result.findings[-1].message}")
        return [finding for finding in findings if finding.verdict in _RACE_VERDICTS]

    def _weigh_uninitialized_reads(self, machine: Machine, phase: Phase, result: Execution) -> list[Finding]:
        reads = [f for f in result.findings if f.verdict is Verdict.UNINITIALIZED_READ and not f.noted]
        if not reads:
            return result.findings
        replay = partial(self._executions.run, machine, phase)
        if _only_reads_stray(result) and result_depends_on_poison(self._data.scope, result, replay):
            return result.findings
        return [replace(finding, noted=True) if finding in reads else finding for finding in result.findings]


def _only_reads_stray(result: Execution) -> bool:
    """If any access does."""
    return not spoils_values([f for f in result.findings if f.verdict is not Verdict.OUT_OF_BOUNDS_READ])
