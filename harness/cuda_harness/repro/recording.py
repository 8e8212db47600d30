"""What the host does in an example, as a list of launches and writes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cuda_harness.backends.emulation import CpuBuilds
from cuda_harness.backends.protocol import Allowance, Buffer, Launch, Machine
from cuda_harness.build import Compiled, Program
from cuda_harness.errors import CaseError, Unsupported
from cuda_harness.example.data import Data
from cuda_harness.example.dtypes import Array
from cuda_harness.example.execution import Executions
from cuda_harness.example.geometry import planned_launches, program_for
from cuda_harness.example.launches import Call, NewKernel, Script
from cuda_harness.example.request import Monitor, Phase, Reply
from cuda_harness.findings import Finding


@dataclass(frozen=True)
class Write:
    """Elements that a launch loop set between two launches."""

    buffer: str
    offset: int
    """In bytes."""
    values: Array


@dataclass
class Recording:
    program: Program
    compiled: Compiled
    symbols: Mapping[str, bytes]
    history: list[Call | Write] = field(default_factory=list)
    complete: bool = True
    """False where a fault cut a launch loop short, so that the buffers never get their final values."""


def record(data: Data) -> Recording:
    if data.scope.case.launch_loop:
        return _record_loop(data)
    planned = planned_launches(data)
    program = program_for(data.scope, [geometry.kernel for _, geometry in planned])
    compiled = CpuBuilds(program).compiled
    script = Script(data, planned, compiled)
    return Recording(program, compiled, script.symbols, list(script.calls([])))


def _record_loop(data: Data) -> Recording:
    """What a loop does depends on what its kernels write, so they have to run."""
    kernels: list[str] = []
    while True:
        program = program_for(data.scope, kernels)
        try:
            builds = CpuBuilds(program)
            script = _RecordedScript(data, [], builds.compiled)
            recording = script.recording = Recording(program, builds.compiled, script.symbols)
            executions = Executions(data, script, builds, None, Monitor(), Reply())
            result = executions.run(_RecordedMachine(builds.main, recording), Phase.LAUNCH)
        except NewKernel as new:
            kernels.append(new.name)
            continue
        except Unsupported as cause:
            raise CaseError(f"a launch loop is recorded on the CPU, which cannot run it: {cause}") from None
        recording.complete = result.finished
        return recording


class _RecordedScript(Script):
    recording: Recording

    def calls(self, buffers: Sequence[Buffer]) -> Iterator[Call]:
        for call in super().calls(buffers):
            self.recording.history.append(call)
            yield call


class _RecordedMachine:
    def __init__(self, machine: Machine, recording: Recording) -> None:
        self._machine = machine
        self._history = recording.history
        self._done = 0
        self.checks, self.steps = machine.checks, 0

    def begin(
        self, buffers: Sequence[Buffer], symbols: Mapping[str, bytes], poison: int, allowance: Allowance
    ) -> None:
        self._buffers = buffers
        self._machine.begin(buffers, symbols, poison, allowance)

    def launch(self, launch: Launch) -> list[Finding]:
        return self._machine.launch(launch)

    def download(self) -> None:
        self._machine.download()

    def upload(self, changed: Mapping[int, Array]) -> None:
        writes = [write for index, mask in changed.items() for write in _writes(self._buffers[index], mask)]
        # The loop made them on its way to the launch that it has just yielded.
        self._history[self._done : self._done] = writes
        self._done = len(self._history)
        self._machine.upload(changed)


def _writes(buffer: Buffer, changed_bytes: Array) -> Iterator[Write]:
    """One for each run of changed elements."""
    elements, itemsize = buffer.array.ravel(order="K"), buffer.array.itemsize
    changed = changed_bytes.reshape(-1, itemsize).any(axis=1)
    edges = np.flatnonzero(np.diff(changed, prepend=False, append=False))
    for start, end in edges.reshape(-1, 2).tolist():
        yield Write(buffer.name, start * itemsize, elements[start:end].copy())
