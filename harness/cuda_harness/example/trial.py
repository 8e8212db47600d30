"""All the checks of an example, on one kind of data."""

from dataclasses import replace
from functools import cached_property, partial

from cuda_harness.backends.builds import Builds
from cuda_harness.backends.protocol import Machine
from cuda_harness.errors import OverBudget, Unsupported
from cuda_harness.example.data import Data
from cuda_harness.example.launches import Script
from cuda_harness.example.memory import (
    SECOND_POISON,
    modified_inputs,
    result_depends_on_poison,
    unwritten_output,
)
from cuda_harness.example.passes import Pass, Player, spoils_values
from cuda_harness.example.request import Bounds, Monitor, Phase, Reply, Request
from cuda_harness.example.values import Judge
from cuda_harness.findings import Check, Finding, Verdict
from cuda_harness.spec.case import Expectation

RACE_CHECKS = frozenset({Check.RACES, Check.BARRIERS, Check.UNINITIALIZED})
_RACE_VERDICTS = {Verdict.RACE, Verdict.BARRIER_DIVERGENCE, Verdict.UNINITIALIZED_READ}


class Trial:
    """Adds to `reply` the checks that ran, those that could not, and the work."""

    def __init__(
        self, data: Data, script: Script, builds: Builds, request: Request, monitor: Monitor, reply: Reply
    ) -> None:
        self._data = data
        self._builds = builds
        self._request = request
        self._monitor = monitor
        self._reply = reply
        self._player = Player(data, script, builds, request.allowance, monitor, reply)

    def run(self) -> list[Finding]:
        findings = self._check_bounds() if self._request.bounds is not Bounds.OFF else []
        if self._request.values and not spoils_values(findings):
            findings += self._run_main()
        if self._request.races and not spoils_values(findings):
            findings += self._check_races()
        if not self._reply.verdict.is_failure:
            self._reply.output = self._player.output if findings else ""
        return findings

    def _check_bounds(self) -> list[Finding]:
        try:
            # Optimised code has accesses that the source has not, so only the exact build may accuse.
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
        findings = self._player.play(machine, Phase.CHECKED_LAUNCH).findings
        self._reply.checks |= machine.checks
        return findings

    def _run_main(self) -> list[Finding]:
        machine = self._builds.main
        result = self._player.play(machine, Phase.LAUNCH)
        self._reply.checks |= machine.checks
        findings = self._weigh_uninitialized_reads(machine, Phase.LAUNCH, result)
        if spoils_values(findings):
            return findings
        if not result.finished:
            self._reply.skipped = "an allowed verdict ended the kernel, so there are no values to check"
            return findings
        for finding in self._judge(result):
            launch = {"launch": str(result.last_call)} if result.last_call else {}
            findings.append(self._player.note_allowed(replace(finding, details=launch | finding.details)))
        return findings

    def _judge(self, result: Pass) -> list[Finding]:
        scope, reply = self._data.scope, self._reply
        findings = list(modified_inputs(self._data, result))
        if not findings:  # Frees the copies before the reference needs the room.
            for buffer in result.copied_inputs:
                buffer.hold(self._data.initial(buffer.name))
        lazy: set[tuple[str, str]] = set()
        for entry in scope.case.expect:
            judge = Judge(entry, self._data)
            if not judge.is_plainly_right(result.final):
                findings += self._faults_in(entry, judge, result)
            lazy.update(judge.lazy_outputs() if self._request.audit else ())
            reply.checks.add(Check.VALUES)
        if self._request.audit:
            reply.would_pass = lazy if reply.would_pass is None else reply.would_pass & lazy
        return findings

    def _faults_in(self, entry: Expectation, judge: Judge, result: Pass) -> list[Finding]:
        scope = self._data.scope
        unwritten = unwritten_output(entry.key, scope, result, lambda: self._on_second_poison)
        wrong = judge.findings(result.final)  # Even if unwritten: a broken reference is an error.
        if unwritten is None:
            return wrong
        return [unwritten, *wrong] if Verdict.UNWRITTEN_OUTPUT in scope.case.allow else [unwritten]

    @cached_property
    def _on_second_poison(self) -> Pass:
        return self._player.play(self._builds.main, Phase.LAUNCH, SECOND_POISON)

    def _check_races(self) -> list[Finding]:
        try:
            self._monitor.announce(Phase.COMPILE)
            if (machine := self._builds.race_checker()) is None:
                return []
            result = self._player.play(machine, Phase.RACE_CHECK)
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

    def _weigh_uninitialized_reads(self, machine: Machine, phase: Phase, result: Pass) -> list[Finding]:
        reads = [f for f in result.findings if f.verdict is Verdict.UNINITIALIZED_READ and not f.noted]
        if not reads:
            return result.findings
        replay = partial(self._player.play, machine, phase)
        if not spoils_values(result.findings) and result_depends_on_poison(self._data.scope, result, replay):
            return result.findings
        return [replace(finding, noted=True) if finding in reads else finding for finding in result.findings]
