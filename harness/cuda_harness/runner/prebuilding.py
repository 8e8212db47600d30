"""Compiling the tests to come on the cores that would idle. Each then finds its builds in the cache."""

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress

from cuda_harness.errors import CaseError, Unavailable
from cuda_harness.example.request import Request, Study
from cuda_harness.runner.instantiations import may_have_instantiations
from cuda_harness.worker.channel import Test
from cuda_harness.worker.supervisor import Worker, WorkerLost

_SECONDS_OF_A_REAL_COMPILE = 1.0
"""A build that is in the cache loads sooner. Where all are, nothing is started."""


class Prebuilder:
    """None of a coming case's code runs in our process. What goes wrong is left for its test to meet."""

    def __init__(self, workers: Sequence[Worker], coming: Iterable[Test]) -> None:
        self._coming = deque(each for each in coming if not may_have_instantiations(each.case))
        self._unstarted = list(workers)
        self._busy: list[Worker] = []

    def leave_out(self, running: Test) -> None:
        """And those before it."""
        with suppress(ValueError):
            for _ in range(self._coming.index(running) + 1):
                self._coming.popleft()

    def while_compiling(self, seconds: float) -> None:
        while self._unstarted and seconds >= _SECONDS_OF_A_REAL_COMPILE:
            self._give_work(self._unstarted.pop())
        self.keep_busy()

    def keep_busy(self) -> None:
        for worker in list(self._busy):
            try:
                if not worker.has_answer():
                    continue
                with suppress(CaseError, WorkerLost):
                    worker.collect()
            except Unavailable:
                self._coming.clear()
            self._busy.remove(worker)
            self._give_work(worker)

    def close(self) -> None:
        while self._busy:
            self._busy.pop().close()

    def _give_work(self, worker: Worker) -> None:
        if self._coming:
            self._busy.append(worker)
            worker.submit(self._coming.popleft(), Request({}, study=Study.BUILDS))
        else:
            worker.close()
