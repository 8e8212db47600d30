"""One pass: an example's launches on one machine, from fresh buffers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from msgspec import Struct, field, structs

from cuda_harness.backends.protocol import Allowance, Buffer, Builds, Limits, Machine
from cuda_harness.example.data import Data
from cuda_harness.example.dtypes import Array
from cuda_harness.example.geometry import Geometry
from cuda_harness.example.launches import Call, Script
from cuda_harness.example.request import Monitor, Phase, Reply
from cuda_harness.findings import Finding, Verdict
from cuda_harness.spec.case import BufferSpec, Role

POISON = 0xFF
"""A NaN in every float format, which no arithmetic gives, and -1 in signed integers."""
ENDS_AN_EXECUTION = {Verdict.CRASH, Verdict.DEVICE_ASSERT, Verdict.TIMEOUT}
LEAVES_NO_VALUES = {*ENDS_AN_EXECUTION, Verdict.INVALID_LAUNCH}


class Execution(Struct):
    buffers: list[Buffer]
    findings: list[Finding] = field(default_factory=list)
    last_call: Call | None = None
    cut_short: bool = False
    """A launch loop was left after a fault."""

    @property
    def final(self) -> dict[str, Array]:
        return {buffer.name: buffer.array for buffer in self.buffers}

    @property
    def copied_inputs(self) -> list[Buffer]:
        """The others are still the read-only arrays that were lent."""
        return [buffer for buffer in self.buffers if buffer.is_input and buffer.array.flags.writeable]

    @property
    def finished(self) -> bool:
        return not self.cut_short and ENDS_AN_EXECUTION.isdisjoint(
            [finding.verdict for finding in self.findings]
        )


def spoils_values(findings: list[Finding]) -> bool:
    """After a skipped access or an aborted launch, wrong values would only be an echo."""
    return bool(findings) and any(not f.noted and f.verdict.rank < Verdict.RACE.rank for f in findings)


@lru_cache
def refusals(geometry: Geometry, limits: Limits) -> Sequence[Finding]:
    broken = list(limits.broken_by(geometry.grid, geometry.block, geometry.shared))
    if not broken:
        return []
    message = f"{geometry.kernel} cannot be launched: {'; '.join(broken)}"
    return [Finding(Verdict.INVALID_LAUNCH, message, details={"launch": str(geometry)})]


class Executions:
    """Plays one script, as often as needed and on any machine, and charges the work to `reply`."""

    def __init__(
        self,
        data: Data,
        script: Script,
        builds: Builds,
        allowance: int | None,
        monitor: Monitor,
        reply: Reply,
    ) -> None:
        self._data = data
        self._case = data.scope.case
        self._script = script
        self._builds = builds
        self._monitor = monitor
        self._reply = reply
        self._untouched: dict[tuple[int, int], list[Buffer]] = {}
        self.output = ""
        """What the kernels printed in the first pass. Later ones would only repeat it."""
        elements = sum([data.initial(name).size for name in self._case.buffers])
        # One block may rightly walk every buffer many times, and a loop may take a launch for each element.
        self._allowance = Allowance(allowance, 2**31 + 4096 * elements)
        self._most_launches = 10_000 + 2 * max(data.scope.sizes.values(), default=0)

    def run(
        self,
        machine: Machine,
        phase: Phase,
        poison: int = POISON,
        output_poison: int | None = None,
        stray_byte: int | None = None,
    ) -> Execution:
        """Outputs without a fill hold `output_poison`, by default the same as all other unwritten memory."""
        if stray_byte is None and Verdict.OUT_OF_BOUNDS_READ in self._case.allow:
            stray_byte = poison
        allowance = structs.replace(self._allowance, stray_byte=stray_byte)
        poisons = poison, poison if output_poison is None else output_poison
        buffers = self._untouched.pop(poisons, None)
        result = Execution(
            buffers or [self._fresh_buffer(spec, *poisons) for spec in self._case.buffers.values()]
        )
        machine.begin(result.buffers, self._script.symbols, poison, allowance)
        try:
            self._launch_all(machine, phase, result)
        finally:
            self._reply.executions += 1
            self._reply.steps += machine.steps
        printed = self._monitor.take_output()
        self.output = self.output or printed
        if phase is Phase.CHECKED_LAUNCH and not result.findings:  # The plain build will give the values.
            self._untouched = {} if self._case.launch_loop else {poisons: result.buffers}
        elif result.finished:
            machine.download()
        return result

    def note_allowed(self, finding: Finding) -> Finding:
        return replace(finding, noted=True) if finding.verdict in self._case.allow else finding

    def _fresh_buffer(self, spec: BufferSpec, poison: int, output_poison: int) -> Buffer:
        initial, is_input = self._data.initial(spec.name), spec.role is Role.INPUT
        if spec.unwritten:
            buffer = Buffer(spec.name, np.empty_like(initial), is_input, unwritten=True)
            buffer.raw.fill(output_poison if spec.role is Role.OUTPUT else poison)
        else:
            buffer = Buffer(spec.name, initial, is_input, unwritten=False)
            if not is_input or self._case.launch_loop:  # A loop keeps views of its buffers.
                buffer.make_writable()
        return buffer

    def _launch_all(self, machine: Machine, phase: Phase, result: Execution) -> None:
        calls = self._script.calls(result.buffers)
        if self._case.launch_loop:
            calls = _kept_in_step(calls, machine, result.buffers)
        for number, call in enumerate(calls):
            result.last_call = call
            if self._case.launch_loop:
                self._reply.loop_turns += 1
                self._reply.loop_blocks.update(extent for extent in call.geometry.block if extent > 1)
            if not (findings := self._refusals(call, number)):
                self._monitor.announce(phase, number)
                findings = machine.launch(call.launch)
                self._monitor.announce(Phase.HOST)
            for finding in findings:
                if not any(_same_site(finding, earlier) for earlier in result.findings):
                    details = {"launch": str(call)} | {
                        k: v for k, v in finding.details.items() if k != "launch"
                    }
                    result.findings.append(self.note_allowed(replace(finding, details=details)))
            # A loop would go on from values that a skipped access has spoilt, perhaps for ever.
            result.cut_short = bool(self._case.launch_loop) and spoils_values(result.findings)
            if not result.finished:
                return

    def _refusals(self, call: Call, number: int) -> Sequence[Finding]:
        if number >= self._most_launches:
            return [Finding(Verdict.TIMEOUT, f"the launch loop had not ended after {number} launches")]
        return refusals(call.geometry, self._builds.limits(call.geometry.kernel))


def _same_site(first: Finding, second: Finding) -> bool:
    return (first.verdict, first.locations, first.buffer) == (second.verdict, second.locations, second.buffer)


def _kept_in_step(calls: Iterator[Call], machine: Machine, buffers: list[Buffer]) -> Iterator[Call]:
    """Lets a launch loop read what the kernel wrote, and the kernel what the loop wrote."""
    while True:
        before = {index: buffer.raw.copy() for index, buffer in enumerate(buffers) if not buffer.is_input}
        call = next(calls, None)
        changes = {index: buffers[index].raw != old for index, old in before.items()}
        machine.upload({index: mask for index, mask in changes.items() if mask.any()})
        if call is None:
            return
        yield call
        machine.download()
