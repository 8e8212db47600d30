"""Starting the worker, watching it, and replacing it when it dies or hangs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from select import POLLIN, poll
from signal import Signals
from socket import socketpair
from typing import Self

from cuda_harness.backends.monitor import Phase
from cuda_harness.errors import CaseError, Unavailable
from cuda_harness.example.request import Reply, Request
from cuda_harness.worker.channel import Channel, Ready, Start, Test
from cuda_harness.worker.status import Status

_POLL_MILLISECONDS = 50
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(256 << 20)}
"""Or glibc hands each example's arrays back to the system, and the next pays a page fault for every page."""
_ONE_THREAD = {"OMP_NUM_THREADS": "1"}
"""For the references of helpers, which have a core each."""
_PATIENCE = {Phase.COMPILE: 1800.0, Phase.HOST: 600.0}
"""Seconds. Other phases have no limit unless one is given: the emulation counts steps instead."""


@dataclass
class WorkerLost(Exception):
    """The worker died, or was killed for taking too long."""

    how: str
    phase: Phase
    launch: int
    output: str
    timed_out: bool = False
    signal: Signals | None = None

    def __str__(self) -> str:
        return self.how


class Worker:
    """Lives across cases. After a loss, the next request starts a new process."""

    def __init__(self, start: Start, timeouts: Mapping[Phase, float], prefix: Sequence[str] = ()) -> None:
        self._start = start
        self._timeouts = {**_PATIENCE, **timeouts}
        self._prefix = prefix
        self._process: _Process | None = None
        self.while_compiling: Callable[[float], None] = lambda _: None
        """Is told again and again how many seconds a compile has taken so far."""

    def ready(self) -> Ready:
        try:
            return self._running().ready
        except BaseException:
            self.close()
            raise

    def start(self) -> None:
        """So that it gets ready while we do something else."""
        self._running()

    def examine(self, test: Test, request: Request, meanwhile: Callable[[Self], None] | None = None) -> Reply:
        """`meanwhile` must return once there is an answer, and may before."""
        if self._process and not self._process.alive:
            self.close()
        self.submit(test, request)
        try:
            if meanwhile:
                meanwhile(self)
        except BaseException:
            self.close()
            raise
        return self.collect()

    def submit(self, test: Test, request: Request) -> None:
        """It does not wait, even for a new process to start. Replies are collected in order."""
        self._running().ask(test, request)

    def has_answer(self) -> bool:
        return self._running().has_answer()

    def fileno(self) -> int:
        return self._running().fileno()

    def collect(self) -> Reply:
        try:
            answer = self._running().answer()
        except BaseException:
            self.close()
            raise
        if isinstance(answer, CaseError):
            raise answer
        if answer.work.cost_a_worker:
            self.close(gently=bool(self._prefix))
        return answer

    def close(self, gently: bool = False) -> None:
        """`gently` lets it exit by itself, so that a tool that it runs under can finish its log."""
        if self._process:
            process, self._process = self._process, None
            process.end(gently)

    def _running(self) -> "_Process":
        if self._process is None:
            self._process = _Process(
                self._start, self._prefix, self._timeouts, lambda so_far: self.while_compiling(so_far)
            )
        return self._process


def first_to_speak(workers: Sequence[Worker], seconds: float) -> list[Worker]:
    """Those with an answer, or that have just started or died. None if the time is up."""
    by_descriptor, poller = {each.fileno(): each for each in workers}, poll()
    for descriptor in by_descriptor:
        poller.register(descriptor, POLLIN)
    return [by_descriptor[descriptor] for descriptor, _ in poller.poll(1000 * seconds)]


class _Process:
    def __init__(
        self,
        start: Start,
        prefix: Sequence[str],
        timeouts: Mapping[Phase, float],
        while_compiling: Callable[[float], None],
    ) -> None:
        self._while_compiling = while_compiling
        self._timeouts = timeouts
        self._test: Test | None = None
        self._output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        ours, theirs = socketpair()
        for end in (ours, theirs):
            end.setblocking(True)  # Whatever default timeout the tests' own code has set.
        defaults = _KEEP_FREED_MEMORY | (_ONE_THREAD if start.is_a_helper else {})
        self._channel, self.fileno = Channel(ours), ours.fileno
        with theirs, tempfile.TemporaryFile() as shared:
            shared.truncate(Status.SIZE)
            self._status = Status(shared.fileno(), self._output.fileno())
            descriptors = (theirs.fileno(), shared.fileno())
            self._child = subprocess.Popen(
                [*prefix, sys.executable, "-P", "-m", "cuda_harness.worker.child", *map(str, descriptors)],
                stdin=subprocess.PIPE,
                stdout=self._output,
                stderr=subprocess.STDOUT,
                pass_fds=descriptors,
                env=defaults | os.environ | {"PYTHONPATH": _import_path()},
                start_new_session=True,  # Ctrl-C is for us alone, and one signal ends its compilers too.
            )
        self._channel.spins = start.has_cores_to_spare
        self._send(start)

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    @cached_property
    def ready(self) -> Ready:
        try:
            answer = self._receive()
        except WorkerLost as loss:
            raise Unavailable(f"the worker process {loss} as it started\n{loss.output}".strip()) from None
        if isinstance(answer, Unavailable):
            raise answer
        assert isinstance(answer, Ready)
        return answer

    def ask(self, test: Test, request: Request) -> None:
        if test is not self._test:
            self._send(test)
            self._test = test
        self._send(request)

    def has_answer(self) -> bool:
        is_past_its_start = "ready" in vars(self) or (self._channel.has_message() and self.ready)
        return bool(is_past_its_start) and self._channel.has_message()

    def answer(self) -> Reply | CaseError:
        answer = self.ready and self._receive()
        assert isinstance(answer, (Reply, CaseError))
        return answer

    def end(self, gently: bool) -> None:
        self._channel.close()
        if gently:
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(timeout=30)
        with suppress(ProcessLookupError):
            os.killpg(self._child.pid, Signals.SIGKILL)
        self._child.communicate()
        self._output.close()

    def _send(self, message: object) -> None:
        with suppress(ConnectionError):  # The wait for an answer finds out how it died.
            self._channel.send(message)

    def _receive(self) -> object:
        seen, since = None, time.monotonic()
        while not (answered := self._channel.wait(_POLL_MILLISECONDS)) and self.alive:
            announcement, phase, launch = self._status.read()
            if announcement != seen:
                seen, since = announcement, time.monotonic()
            elif time.monotonic() - since > (limit := self._timeouts.get(phase, float("inf"))):
                how = f"was stopped after {limit:g} s"
                raise WorkerLost(how, phase, launch, self._status.take_output(), timed_out=True)
            elif phase is Phase.COMPILE:
                self._while_compiling(time.monotonic() - since)
        with suppress(EOFError, ConnectionError):
            if answered or self._channel.wait(0):
                return self._channel.receive()
        code = self._child.wait()
        signal = Signals(-code) if code < 0 else None
        how = f"was killed by {signal.name}" if signal else f"exited with status {code}"
        _, phase, launch = self._status.read()
        raise WorkerLost(how, phase, launch, self._status.take_output(), signal=signal)


def _import_path() -> str:
    """Ours, so that the worker and `reference.py` import what the tests can."""
    return os.pathsep.join(
        str(Path(entry).absolute()) for entry in [*sys.path, str(Path(__file__).parents[2])]
    )
