"""One execution: an example's host on one machine, from fresh buffers."""

import dataclasses
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from cuda_harness.backends.buffer import Buffer
from cuda_harness.backends.coverage import Lines
from cuda_harness.backends.decisions import Decisions
from cuda_harness.backends.device import Device, Origin
from cuda_harness.backends.monitor import Monitor, Phase
from cuda_harness.backends.protocol import Builds, Conditions, Crowded, Machine, Order, Rounding, Schedule
from cuda_harness.errors import OverBudget
from cuda_harness.example.dtypes import Array
from cuda_harness.example.host import Host
from cuda_harness.example.request import Trace, Work
from cuda_harness.findings import Check, Finding, Verdict
from cuda_harness.spec.case import BufferSpec, Role

POISON = 0xFF
"""A NaN in every float format, which no arithmetic gives, and -1 in signed integers."""
_MOST_TRACED = 32
_LEAST_ADDRESS = 1 << 40
_FEW_MULTIPROCESSORS = 4
"""A full device's worth of threads that wait for each other would take gigabytes and seconds to emulate."""
_MOST_WAITING_THREADS = 36 * 2048
"""Enough for a grid that fills the device with blocks of 256 threads to have more blocks than that."""
_REFUSALS = (Verdict.HOST_ERROR, Verdict.INVALID_LAUNCH)


class Build(NamedTuple):
    """One of a program's, by what it is for, and how it is to run."""

    phase: Phase
    machine_of: Callable[[Builds], Machine | None]
    schedule: Schedule = Schedule()
    rounding: Rounding | None = None
    steps_allowed: int | None = None
    """If not those of the request."""
    multiprocessors: int | None = None
    """What host code is told, if not the usual number."""


PLAIN = Build(Phase.LAUNCH, lambda builds: builds.main)
LOCATING = Build(Phase.CHECKED_LAUNCH, lambda builds: builds.bounds_checker(screening=False))
SCREENING = Build(Phase.CHECKED_LAUNCH, lambda builds: builds.bounds_checker(screening=True))
EMULATED = Build(Phase.RACE_CHECK, lambda builds: builds.race_checker())
ON_THE_CPU = Build(Phase.RACE_CHECK, lambda builds: builds.race_checker() or builds.main)
"""Whichever the back end is."""


class Execution(Struct):
    buffers: list[Buffer]
    findings: list[Finding]
    checks: frozenset[Check]
    last_origin: Origin | None
    finished: bool
    steps: int
    other_orders: tuple[Order, ...]
    details: dict[str, str]
    """What a finding should say of its circumstances."""
    more_multiprocessors: int | None
    """If it had few, a larger number that its data would keep busy."""

    @property
    def was_refused(self) -> bool:
        return any(each.verdict in _REFUSALS and not each.noted for each in self.findings)

    @property
    def final(self) -> dict[str, Array]:
        return {buffer.name: buffer.array for buffer in self.buffers}

    def has_results_of(self, other: "Execution") -> bool:
        return all(np.array_equal(a.raw, b.raw) for a, b in zip(self.buffers, other.buffers, strict=True))

    @property
    def copied_inputs(self) -> list[Buffer]:
        """The others are still the read-only arrays that were lent."""
        return [buffer for buffer in self.buffers if buffer.is_input and buffer.array.flags.writeable]


class Executions:
    """Runs the hosts of one example, as often as needed and on any build, and counts the work."""

    def __init__(
        self, builds_for: Callable[[Host], Builds], steps_allowed: int | None, monitor: Monitor
    ) -> None:
        self.builds_for = builds_for
        self._steps_allowed = steps_allowed
        self._monitor = monitor
        self._untouched: dict[tuple[Host, int, int], list[Buffer]] = {}
        self.work = Work()
        self.trace = Trace()
        self.lines: set[Lines] = set()
        self.decisions: Decisions | None = None
        """Set it to make a study of what follows."""
        self._output = ""

    def has(self, host: Host, build: Build) -> bool:
        self._monitor.announce(Phase.COMPILE)
        return build.machine_of(self.builds_for(host)) is not None

    def run(
        self,
        host: Host,
        build: Build,
        poison: int = POISON,
        output_poison: int | None = None,
        stray_byte: int | None = None,
    ) -> Execution:
        """Outputs without a fill hold `output_poison`, by default the same as all other unwritten memory."""
        attempt = partial(self._attempt, host, build, poison, output_poison, stray_byte)
        if build.multiprocessors:
            return attempt(multiprocessors=build.multiprocessors)
        with suppress(Crowded):
            return attempt(stops_at_a_crowd=bool(host.scope.case.calls))
        self._monitor.take_output()
        smaller = attempt(multiprocessors=_FEW_MULTIPROCESSORS)
        return attempt() if smaller.was_refused else smaller

    def _attempt(
        self,
        host: Host,
        build: Build,
        poison: int,
        output_poison: int | None,
        stray_byte: int | None,
        stops_at_a_crowd: bool = False,
        multiprocessors: int | None = None,
    ) -> Execution:
        case, program, builds = host.scope.case, host.program, self.builds_for(host)
        key = host, poison, poison if output_poison is None else output_poison
        buffers = self._untouched.pop(key, None) or [
            _fresh_buffer(spec, *key) for spec in case.buffers.values()
        ]
        if stray_byte is None and Verdict.OUT_OF_BOUNDS_READ in case.allow:
            stray_byte = poison
        # One block may rightly walk every buffer many times.
        per_block = 2**31 + 4096 * sum([buffer.array.size for buffer in buffers])
        machine = build.machine_of(builds)
        assert machine is not None
        steps_allowed = build.steps_allowed or self._steps_allowed
        conditions = Conditions(steps_allowed, per_block, stray_byte, build.schedule, build.rounding)
        with self.compiling() if build.rounding else nullcontext():
            machine.begin(buffers, poison, conditions)
        device = Device(machine, builds, buffers, self._monitor, build.phase, case.allow)
        device.stops_at_a_crowd = stops_at_a_crowd
        details = {}
        if multiprocessors:
            device.model = device.model.with_fields(multiProcessorCount=multiprocessors)
            details["device"] = f"host code was told of {multiprocessors} multiprocessors"
        try:
            self._run_host(host, device)
        finally:
            self._count(device, host)
            if lines := machine.lines():
                self.lines.update(filter(None, (lines, device.host_lines)))
        printed = self._monitor.take_output()
        if host.program is not program and self.has(host, build):
            return self.run(host, build, poison, output_poison, stray_byte)
        self._output = self._output or printed
        is_first_of_two = build.phase is Phase.CHECKED_LAUNCH and poison == POISON and output_poison is None
        if is_first_of_two and all(finding.noted for finding in device.findings):
            # The plain build will give the values.
            self._untouched = {key: buffers} if device.buffers_are_fresh else {}
        elif not device.has_ended:
            machine.download()
        return Execution(
            buffers,
            [dataclasses.replace(each, details=each.details | details) for each in device.findings],
            machine.checks,
            device.last_origin,
            not device.has_ended,
            machine.steps,
            machine.other_orders(),
            details,
            _more_multiprocessors(device) if multiprocessors else None,
        )

    def run_dry(self, host: Host) -> list[Finding]:
        """What shows before the first result of a kernel is needed."""
        program, self.decisions = host.program, {}
        device, _ = self.run_without_data(host, self.builds_for(host).dry, Conditions(0, 0))
        self._trace(device)
        self.trace = replace(self.trace, numbers=dict(_counts(device)))
        return device.findings if host.program is program else self.run_dry(host)

    def run_without_data(
        self, host: Host, machine: Machine, conditions: Conditions, present: Collection[str] = ()
    ) -> tuple[Device, str | None]:
        """On a dry machine. Also gives the cause if it could not go on to the end."""
        case, cause = host.scope.case, None
        buffers = [
            Buffer(name, host.data.initial(name), spec.role is Role.INPUT, False)
            for name, spec in case.buffers.items()
        ]
        for buffer in buffers:
            buffer.is_absent = buffer.name not in present
        machine.begin(buffers, POISON, conditions)
        device = Device(machine, self.builds_for(host), buffers, self._monitor, Phase.RACE_CHECK, case.allow)
        try:
            self._run_host(host, device)
        except OverBudget as obstacle:
            cause = str(obstacle)
        self._monitor.take_output()
        return device, cause

    def finish_kind(self) -> str:
        """Returns what the first execution on this kind of data printed. Later ones only repeat it."""
        output, self._output, self._untouched = self._output, "", {}
        return output

    def _run_host(self, host: Host, device: Device) -> None:
        device.decisions = self.decisions
        with nullcontext() if self.decisions is None else device.machine.studied(self.decisions):
            host.run(device)

    @contextmanager
    def compiling(self) -> Iterator[None]:
        self._monitor.announce(Phase.COMPILE)
        yield
        self._monitor.announce(Phase.HOST)

    def _count(self, device: Device, host: Host) -> None:
        self.work += Work(
            1, device.machine.steps, device.host_calls, device.host_bytes, device.machine.waited
        )
        if host.scope.case.launches:
            self.trace = Trace(device.builds.compiled.shared_arrays)
        elif len(device.launches) >= self.trace.launch_count:
            self._trace(device)

    def _trace(self, device: Device) -> None:
        shapes = tuple(
            islice(dict.fromkeys([each.geometry for each in device.launches[:1000]]), _MOST_TRACED)
        )
        kernels = device.machine.compiled.kernels
        self.trace = Trace(
            tuple({nbytes for each in shapes for nbytes in kernels[each.kernel].shared_arrays}),
            shapes,
            len(device.launches),
            sum([each.threads for each in device.launches]),
            max(
                [each.shared + device.builds.limits(each.kernel).static_shared for each in shapes], default=0
            ),
            tuple(device.allocations[:_MOST_TRACED]),
            frozenset(kernels.keys() - {each.kernel for each in device.launches}),
        )


def _more_multiprocessors(device: Device) -> int | None:
    few, whole = (model["multiProcessorCount"] for model in (device.model, device.builds.model))
    threads = max((each.threads for each in device.launches), default=1)
    words = max([each.array.size for each in device.buffers] + [each // 4 for each in device.allocations])
    more = min(min(words, _MOST_WAITING_THREADS) // threads * few, whole)
    return more if more > few else None


def _counts(device: Device) -> Iterator[tuple[str, int]]:
    for kernel, launch in {each.kernel: each for each in device.launches}.items():
        for number, each in enumerate(device.machine.compiled.kernels[kernel].parameters, 1):
            value = int.from_bytes(launch.parameters[each.offset : each.offset + each.nbytes], "little")
            if each.nbytes in (4, 8) and value < _LEAST_ADDRESS:
                yield f"argument {number} of {kernel}", value


def _fresh_buffer(spec: BufferSpec, host: Host, poison: int, output_poison: int) -> Buffer:
    initial, is_input = host.data.initial(spec.name), spec.role is Role.INPUT
    if spec.unwritten:
        buffer = Buffer(spec.name, np.empty_like(initial), is_input, unwritten=True)
        buffer.raw.fill(output_poison if spec.role is Role.OUTPUT else poison)
    else:
        buffer = Buffer(spec.name, initial, is_input, unwritten=False)
        if not is_input:
            buffer.make_writable()
    return buffer
