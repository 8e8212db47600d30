"""What the host does in an example, as a list of launches and writes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cuda_harness.backends.buffer import Buffer, Bytes
from cuda_harness.backends.device import Device
from cuda_harness.backends.emulation import CpuBuilds
from cuda_harness.backends.monitor import Monitor
from cuda_harness.build import Compiled, Program
from cuda_harness.errors import CaseError, Unsupported
from cuda_harness.example.calls import Call, HostCalls, PackedCall
from cuda_harness.example.data import Data
from cuda_harness.example.dtypes import Array
from cuda_harness.example.execution import PLAIN, Executions
from cuda_harness.example.launch_loop import LaunchLoop
from cuda_harness.example.launches import LaunchList, SpecLaunch
from cuda_harness.host import Library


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
    history: Sequence[SpecLaunch | Write | tuple[Call, PackedCall]]
    complete: bool = True
    """False where a fault cut a launch loop short, so that the buffers never get their final values."""


def record(data: Data) -> Recording:
    if loop := data.scope.case.launch_loop:
        return _record_loop(_RecordedLoop(data, loop, []))
    if data.scope.case.calls:
        calls = HostCalls(data)
        compiled = CpuBuilds(calls.program).compiled
        return Recording(
            calls.program,
            compiled,
            {},
            [(each, calls.packed(each, Library.of(compiled))) for each in calls.calls],
        )
    host = LaunchList(data)
    compiled = CpuBuilds(host.program).compiled
    return Recording(host.program, compiled, host.symbols(compiled), host.launches(compiled))


class _RecordedLoop(LaunchLoop):
    def run(self, device: Device) -> None:
        self.history: list[SpecLaunch | Write] = []
        super().run(device)

    def make(self, launch: SpecLaunch, device: Device) -> None:
        self.history.append(launch)
        super().make(launch, device)

    def send_changes(self, buffer: Buffer, before: Bytes, device: Device) -> None:
        self.history += _writes(buffer, before != buffer.raw)
        super().send_changes(buffer, before, device)


def _record_loop(loop: _RecordedLoop) -> Recording:
    """What a loop does depends on what its kernels write, so they have to run."""
    build = cache(CpuBuilds)
    try:
        result = Executions(lambda host: build(host.program), None, Monitor()).run(loop, PLAIN)
    except Unsupported as cause:
        raise CaseError(f"a launch loop is recorded on the CPU, which cannot run it: {cause}") from None
    compiled = build(loop.program).compiled
    return Recording(loop.program, compiled, loop.symbols(compiled), loop.history, result.finished)


def _writes(buffer: Buffer, changed_bytes: Array) -> Iterator[Write]:
    """One for each run of changed elements."""
    elements, itemsize = buffer.array.ravel(order="K"), buffer.array.itemsize
    changed = changed_bytes.reshape(-1, itemsize).any(axis=1)
    edges = np.flatnonzero(np.diff(changed, prepend=False, append=False))
    for start, end in edges.reshape(-1, 2).tolist():
        yield Write(buffer.name, start * itemsize, elements[start:end].copy())
