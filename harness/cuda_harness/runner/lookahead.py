"""Running the examples that the search is about to ask for, on the cores that would idle.

A reply is used only if the test's own worker would give the same, so the results never depend on this.
"""

import time
from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import astuple

from cuda_harness.errors import CaseError, Unavailable
from cuda_harness.example.request import Reply, Request
from cuda_harness.worker.channel import Test
from cuda_harness.worker.supervisor import Worker, WorkerLost, first_to_speak

_QUEUED_WORK = 5 * 10**6
"""For a helper: enough that it never waits for us, and so little that nothing queues behind a long job."""
_MOST_QUEUED = 16
_SECONDS_TO_FINISH = 0.2
"""About what a new process would cost."""
_SECONDS_OF_SILENCE = 1.0
"""After these, the worker that we wait for gets our whole attention, as it may hang."""

Key = tuple[object, ...]
Remarks = frozenset[object]


class Job(NamedTuple):
    request: Request
    work: float
    """An estimate."""


def remarks_in(reply: Reply) -> Remarks:
    """What a worker says only once in a test."""
    lines = (*reply.lines.run, *((each,) for each in reply.lines.with_code)) if reply.lines else ()
    return frozenset((*lines, *reply.audit.warnings))


@dataclass
class _Helper:
    queue: dict[Key, float] = field(default_factory=dict)
    """Each with its work."""
    is_warm: bool = False
    """It has loaded the build, so waiting for it is no slower than doing without."""
    remarks: Remarks = frozenset()
    """Those that it has made, and that the test may not have had."""


class Lookahead:
    """For one test. The workers outlast it."""

    def __init__(self, workers: Sequence[Worker], test: Test) -> None:
        self._test = test
        self._unstarted = list(workers)
        self._helpers: dict[Worker, _Helper] = {}
        self._soon: dict[Key, Job] = {}
        self._later: dict[Key, Job] = {}
        self._given_to: dict[Key, Worker] = {}
        self._replies: dict[Key, tuple[Reply, Remarks]] = {}

    def expect(self, jobs: Iterable[Job], familiar: Request, later: bool = False) -> None:
        """In place of those expected before. `familiar` has run already, and serves to warm up.

        Those for `later` only fill the gaps.
        """
        while self._unstarted:
            self._helpers[worker := self._unstarted.pop()] = _Helper()
            self._submit(worker, _key(familiar), Job(familiar, _QUEUED_WORK))
        if self._helpers:
            (expected := self._later if later else self._soon).clear()
            with suppress(CaseError):  # At sizes that the search may never get to.
                expected.update(
                    (key, job) for job in jobs if (key := _key(job.request)) not in self._given_to
                )
            self._keep_busy()

    def take(self, request: Request, heard: Set[object]) -> Reply | None:
        """`heard` are the test's remarks so far."""
        if not self._given_to:
            return None
        self._withdraw(key := _key(request))
        self._keep_busy()
        if (worker := self._given_to.get(key)) and (helper := self._helpers.get(worker)):
            while self._helpers and helper.is_warm and key in helper.queue:
                self.work_until_it_speaks(worker)
                self._collect(worker)
                self._hand_out()
            helper.remarks -= heard
        reply, remarks = self._replies.pop(key, (None, frozenset()))
        return reply if remarks <= heard else None

    def work_until_it_speaks(self, worker: Worker) -> None:
        while others := [each for each in self._busy() if each is not worker]:
            speaking = first_to_speak([worker, *others], _SECONDS_OF_SILENCE)
            if not speaking or worker in speaking:
                return
            self._hear(speaking)

    def dismiss(self) -> bool:
        """For the rest of this test. Returns whether any helper was busy."""
        busy = self._busy()
        self._helpers, self._unstarted = {}, []
        for worker in busy:
            worker.close()
        return bool(busy)

    def close(self) -> None:
        deadline = time.monotonic() + _SECONDS_TO_FINISH
        self._soon, self._later = {}, {}
        while (left := deadline - time.monotonic()) > 0 and (busy := self._busy()):
            self._hear(first_to_speak(busy, left))
        self.dismiss()

    def _busy(self) -> list[Worker]:
        return [worker for worker, helper in self._helpers.items() if helper.queue]

    def _keep_busy(self) -> None:
        self._hear(first_to_speak(self._busy(), 0))

    def _hear(self, speaking: Iterable[Worker]) -> None:
        try:
            for worker in speaking:
                while self._helpers and self._helpers[worker].queue and worker.has_answer():
                    self._collect(worker)
        except Unavailable:
            self.dismiss()
        self._hand_out()

    def _hand_out(self) -> None:
        for worker, helper in self._helpers.items() if self._soon or self._later else ():
            while (
                helper.is_warm and sum(helper.queue.values()) < _QUEUED_WORK and (self._soon or self._later)
            ):
                self._submit(worker, *next(iter((self._soon or self._later).items())))

    def _withdraw(self, key: Key) -> None:
        self._soon.pop(key, None)
        self._later.pop(key, None)

    def _submit(self, worker: Worker, key: Key, job: Job) -> None:
        self._withdraw(key)
        worker.submit(self._test, job.request)
        self._helpers[worker].queue[key] = max(job.work, _QUEUED_WORK / _MOST_QUEUED)
        self._given_to[key] = worker

    def _collect(self, worker: Worker) -> None:
        """What goes wrong is left for the test's own worker to meet, if the search ever gets there."""
        if not (helper := self._helpers.get(worker)):
            return
        key = next(iter(helper.queue))
        try:
            reply = worker.collect()
        except CaseError:  # As from a reference that cannot take some special data.
            del helper.queue[key]
            return
        except WorkerLost:
            self.dismiss()
            return
        if reply.work.cost_a_worker:
            self.dismiss()
            return
        del helper.queue[key]
        helper.remarks |= remarks_in(reply)
        if helper.is_warm:  # The first run of host code does more work than the rest.
            self._replies[key] = reply, helper.remarks
        helper.is_warm = True


def _key(request: Request) -> Key:
    return (*request.sizes.values(), *astuple(request)[1:])
