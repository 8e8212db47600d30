"""All the checks of an example, on one kind of data after another."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import structs

from cuda_harness.backends.device import ENDS_AN_EXECUTION
from cuda_harness.backends.protocol import Rounding
from cuda_harness.errors import OverBudget, Unsupported
from cuda_harness.example import own_rounding, schedules
from cuda_harness.example.audit import Auditor
from cuda_harness.example.dtypes import Array
from cuda_harness.example.excuses import excused
from cuda_harness.example.execution import (
    EMULATED,
    LOCATING,
    PLAIN,
    POISON,
    SCREENING,
    Build,
    Execution,
    Executions,
)
from cuda_harness.example.host import Host
from cuda_harness.example.memory import (
    OTHER_POISONS,
    SECOND_POISON,
    elements_that_differ,
    modified_inputs,
    result_depends_on_poison,
    unwritten_output,
)
from cuda_harness.example.request import Audit, Bounds, LazyPass, Obstacle, Reply, Request, Work
from cuda_harness.example.special_values import judge_for
from cuda_harness.example.values import Judge
from cuda_harness.findings import Check, Finding, Verdict, spoils_values

RACE_CHECKS = frozenset({Check.RACES, Check.BARRIERS, Check.UNINITIALIZED})
PARTLY_JUDGED = "a known failure decides some elements, so only the others were checked"
NOT_JUDGED = "a known failure leaves none to check"
_RACE_VERDICTS = {
    Verdict.UNDEFINED_BEHAVIOR,
    Verdict.RACE,
    Verdict.BARRIER_DIVERGENCE,
    Verdict.UNINITIALIZED_READ,
}
_LEAVES_NO_VALUES = {*ENDS_AN_EXECUTION, Verdict.INVALID_LAUNCH}


class ExampleChecks:
    def __init__(self, request: Request, executions: Executions, auditor: Auditor) -> None:
        self._request = request
        self._executions = executions
        self._auditor = auditor
        self._checks = {Check.LAUNCH}
        self._dropped: dict[Check, str] = {}
        self._skipped: str | None = None
        self._obstacle: Obstacle | None = None
        self._would_pass: frozenset[LazyPass] | None = None
        self._warnings: set[str] = set()
        self._replays: dict[tuple[Build, tuple[int, ...]], Execution] = {}

    def run(self, host: Host) -> list[Finding]:
        self._host, self._scope, self._stray_reads_matter = host, host.scope, False
        self._stand_in: Build | None = None
        """A build on which host code has run with the stand-in runtime."""
        self._emulated: tuple[Build, Execution] | None = None
        builds = self._executions.builds_for(host)
        self._warnings.update(builds.warnings)
        if self._request.dry:
            return self._executions.run_dry(host)
        if (refused := host.refusals(builds)) and Verdict.INVALID_LAUNCH not in self._scope.case.allow:
            return self._excused(list(refused))
        findings = self._check_bounds() if self._request.bounds is not Bounds.OFF else []
        # Hopper's copies, and memory shared with the host, are beyond the GPU's checks but not the CPU's.
        borrows_all = self._request.races and Check.BOUNDS in self._dropped
        if borrows_all:
            findings += self._check_on_the_cpu(all_verdicts=True)
        if self._request.values and not spoils_values(findings):
            findings += self._run_main(findings)
        if self._request.races and not borrows_all and self._may_go_on(findings):
            findings += self._check_on_the_cpu(all_verdicts=False)
        if self._emulated and self._emulated[1].other_orders:
            findings += self._check_other_schedules(*self._emulated, findings)
        if self._emulated and self._emulated[1].more_multiprocessors:
            findings += self._check_a_larger_device(*self._emulated, findings)
        return self._excused(findings)

    def complete(self, reply: Reply) -> Reply:
        """With the checks that have run, and those that could not."""
        checks = self._checks - self._dropped.keys()
        if Check.BOUNDS in checks:
            checks.discard(Check.GUARD_BANDS)
        return Reply(
            reply.findings,
            frozenset(() if reply.skipped and not reply.verdict.is_failure else checks),
            self._dropped,
            reply.skipped or self._skipped,
            reply.obstacle or self._obstacle,
            reply.kind,
            reply.work + self._executions.work,
            self._executions.trace,
            Audit(self._would_pass, frozenset(self._warnings)),
            reply.output,
            decisions=self._executions.decisions or {},
        )

    def _excused(self, findings: list[Finding]) -> list[Finding]:
        return excused(findings, self._scope, self._stray_reads_matter) if findings else findings

    def _may_go_on(self, findings: list[Finding]) -> bool:
        """What follows a fault is mostly its echo. But a fault on record must not hide another."""
        if not spoils_values(findings):
            return True
        unexcused = [finding for finding in self._excused(findings) if finding.known_failure is None]
        return not spoils_values(unexcused) and all(f.verdict not in _LEAVES_NO_VALUES for f in findings)

    def _check_bounds(self) -> list[Finding]:
        try:
            if not self._executions.has(self._host, LOCATING):
                return []
            is_cleared = self._request.bounds is Bounds.SCREEN and self._passes_the_screening()
            findings = [] if is_cleared else self._locate()
        except Unsupported as cause:
            self._dropped[Check.BOUNDS] = str(cause)
            return []
        self._checks.add(Check.BOUNDS)
        self._stand_in = LOCATING if self._scope.case.calls else None
        return findings

    def _passes_the_screening(self) -> bool:
        with suppress(Unsupported):
            has_it = self._executions.has(self._host, SCREENING)
            return has_it and not self._executions.run(self._host, SCREENING).findings
        return False

    def _locate(self) -> list[Finding]:
        result = self._executions.run(self._host, LOCATING)
        if not self._request.values or not spoils_values(result.findings):
            return result.findings
        # The plain build would really make these accesses, so any values must come from this one.
        return result.findings + self._check_values(LOCATING, result)

    def _run_main(self, so_far: list[Finding]) -> list[Finding]:
        result = self._executions.run(self._host, PLAIN)
        self._checks |= result.checks
        self._emulated = (PLAIN, result) if Check.RACES in result.checks else self._emulated
        findings = self._weigh_uninitialized_reads(PLAIN, result)
        if not result.finished and all(finding.noted for finding in findings):
            self._skipped = "an allowed verdict ended the kernel, so there are no values to check"
        # NVIDIA's runtime shows only the last error, and the stand-in has judged the failed call itself.
        errors = [each for each in so_far if each.verdict is Verdict.HOST_ERROR]
        if any(not each.noted or (result.finished and each.buffer is None) for each in errors):
            findings = [each for each in findings if each.verdict is not Verdict.HOST_ERROR]
        return findings + self._check_values(PLAIN, result)

    def _check_values(self, build: Build, result: Execution) -> list[Finding]:
        if not result.finished or not self._may_go_on(result.findings):
            return []
        data = self._host.data
        findings = list(modified_inputs(data, result))
        if not findings:  # Frees the copies before the reference needs the room.
            for buffer in result.copied_inputs:
                buffer.hold(data.initial(buffer.name))
        lazy: set[LazyPass] = set()
        for entry in self._scope.case.expect:
            started = time.thread_time_ns()
            judge = judge_for(entry, data)
            self._executions.work += Work(timed=time.thread_time_ns() - started)
            if not judge.is_plainly_right(result.final):
                findings += self._faults_in(judge, result, build)
            lazy.update(self._auditor.lazy_outputs(judge, self._request))
            self._warnings.update(self._auditor.new_warnings(judge, self._request, result.final))
            self._checks.add(Check.VALUES)
        self._would_pass = frozenset(lazy if self._would_pass is None else self._would_pass & lazy)
        self._replays = {}
        if not findings:
            return []
        label = "call" if self._scope.case.calls else "launch"
        origin = {label: str(result.last_origin)} if result.last_origin else {}
        origin |= result.details
        allow = self._scope.case.allow
        return [
            replace(each, details=origin | each.details, noted=each.noted or each.verdict in allow)
            for each in findings
        ]

    def _faults_in(self, judge: Judge, result: Execution, build: Build) -> list[Finding]:
        """Past a known failure, only what stays the same under every poison is judged."""
        scope, key = self._scope, judge.entry.key
        replay = partial(self._replay, build)
        unwritten = unwritten_output(key, scope, result, partial(replay, SECOND_POISON))
        wrong = judge.findings(result.final)  # Even if unwritten: a broken reference is an error.
        if wrong and not unwritten and self._stand_in:
            # It may be a copy of the host code's own memory, which takes no other poison on NVIDIA's runtime.
            replay = partial(self._replay, self._stand_in)
            unwritten = unwritten_output(key, scope, result, partial(replay, SECOND_POISON))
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
                self._dropped[Check.VALUES] = NOT_JUDGED if spoilt.all() else PARTLY_JUDGED
        if unwritten and Verdict.UNWRITTEN_OUTPUT not in scope.case.allow:
            if self._excused([*result.findings, unwritten])[-1].known_failure is None:
                return [unwritten]
            spoilt = spoilt | elements_that_differ(key, scope, result, [replay(SECOND_POISON)])
        if spoilt.any():
            wrong = [] if spoilt.all() else judge.findings(result.final, ignoring=spoilt)
        elif wrong and not unwritten:
            note = own_rounding.explanation(judge, result.final, partial(self._rerun, build, result))
            wrong = [note] if note else wrong
        return [unwritten, *wrong] if unwritten else wrong

    def _rerun(self, build: Build, usual: Execution, rounding: Rounding | None) -> dict[str, Array] | None:
        is_emulated = Check.RACES in usual.checks
        if is_emulated and not rounding:
            return usual.final
        build = build if is_emulated else EMULATED
        try:
            if not self._executions.has(self._host, build):
                return None
            result = self._replay(build._replace(rounding=rounding, steps_allowed=own_rounding.STEPS_ALLOWED))
        except (Unsupported, OverBudget):
            return None
        return result.final if result.finished and not spoils_values(result.findings) else None

    def _replay(self, build: Build, *poisons: int) -> Execution:
        if (build, poisons) not in self._replays:
            self._replays[build, poisons] = self._executions.run(self._host, build, *poisons)
        return self._replays[build, poisons]

    def _check_on_the_cpu(self, all_verdicts: bool) -> list[Finding]:
        try:
            if not self._executions.has(self._host, EMULATED):
                return []
            result = self._executions.run(self._host, EMULATED)
            findings = self._weigh_uninitialized_reads(EMULATED, result)
        except (Unsupported, OverBudget) as cause:
            self._obstacle = Obstacle.BUDGET if isinstance(cause, OverBudget) else self._obstacle
            self._dropped |= dict.fromkeys(RACE_CHECKS, str(cause))
            return []
        if result.finished:
            self._checks |= RACE_CHECKS
            self._emulated = EMULATED, structs.replace(result, findings=findings)
        else:
            self._dropped |= dict.fromkeys(RACE_CHECKS, f"on the CPU, {result.findings[-1].message}")
        if all_verdicts:
            self._stand_in = EMULATED if self._scope.case.calls else None
            self._checks.add(Check.BOUNDS)
            del self._dropped[Check.BOUNDS]
        return [
            each for each in findings if all_verdicts or each.verdict in _RACE_VERDICTS or each.is_in_a_local
        ]

    def _check_other_schedules(self, build: Build, usual: Execution, so_far: list[Finding]) -> list[Finding]:
        """A case that allows races counts on the order of the hardware, such as a warp's lock-step."""
        has_failed = any(each.fails for each in self._excused(so_far))
        if has_failed or not usual.finished or Verdict.RACE in self._scope.case.allow:
            return []
        if cause := schedules.obstacle(usual.steps, self._request.allowance, so_far):
            self._dropped[Check.SCHEDULES] = cause
            return []
        self._stand_in = None
        for schedule, words in schedules.schedules_for(self._scope, usual.other_orders):
            other = build._replace(schedule=schedule, steps_allowed=schedules.steps_allowed(usual.steps))
            try:
                findings = schedules.news_in(self._faults_with(other, usual), so_far)
            except (Unsupported, OverBudget):
                self._dropped[Check.SCHEDULES] = schedules.SPINS
                continue
            self._checks.add(Check.SCHEDULES)
            if not findings:
                continue
            # On a GPU, nothing has yet asked whether the emulation gives the right values at all.
            if build is EMULATED and schedules.news_in(
                usual.findings + self._check_values(build, usual), so_far
            ):
                self._dropped[Check.SCHEDULES] = schedules.EMULATION_DIFFERS
                return []
            return [replace(each, details=each.details | {schedules.LABEL: words}) for each in findings]
        return []

    def _check_a_larger_device(self, build: Build, usual: Execution, so_far: list[Finding]) -> list[Finding]:
        """A few blocks hide a scratch buffer that is too short for many. A GPU has run at its own size."""
        if build is EMULATED or not all(each.noted for each in so_far):
            return []
        larger = build._replace(multiprocessors=usual.more_multiprocessors)
        try:
            result = self._executions.run(self._host, larger)
            findings = [] if result.was_refused else self._faults_of(result, larger, usual)
        except (Unsupported, OverBudget):
            return []
        return [each for each in findings if not each.noted]

    def _faults_with(self, build: Build, usual: Execution) -> list[Finding]:
        return self._faults_of(self._executions.run(self._host, build), build, usual)

    def _faults_of(self, result: Execution, build: Build, usual: Execution) -> list[Finding]:
        findings = self._weigh_uninitialized_reads(build, result)
        if not self._request.values or result.has_results_of(usual):
            return findings
        return findings + self._check_values(build, result)

    def _weigh_uninitialized_reads(self, build: Build, result: Execution) -> list[Finding]:
        reads = [f for f in result.findings if f.verdict is Verdict.UNINITIALIZED_READ and not f.noted]
        if not reads:
            return result.findings
        replay = partial(self._executions.run, self._host, build)
        if _only_reads_stray(result) and result_depends_on_poison(self._scope, result, replay):
            return result.findings
        return [replace(finding, noted=True) if finding in reads else finding for finding in result.findings]


def _only_reads_stray(result: Execution) -> bool:
    """True too where no access strays."""
    return not spoils_values([f for f in result.findings if f.verdict is not Verdict.OUT_OF_BOUNDS_READ])
