"""Compiling the tests to come on the cores that would idle. Each then finds its builds in the cache."""

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress

from cuda_harness.errors import CaseError, Unavailable
from cuda_harness.example.request import Request, Study
from cuda_harness.runner.case_sizes import admissible_space, axis_of
from cuda_harness.runner.instantiations import may_have_instantiations
from cuda_harness.search import NothingAdmissible
from cuda_harness.spec import Scope
from cuda_harness.worker.channel import Test
from cuda_harness.worker.supervisor import Worker, WorkerLost

_SECONDS_OF_A_REAL_COMPILE = 1.0
"""A build that is in the cache loads sooner. Where all are, nothing is started."""


class Prebuilder:
    """What goes wrong is left for the test itself to meet."""

    def __init__(self, workers: Sequence[Worker], coming: Iterable[Test]) -> None:
        self._coming = deque(coming)
        self._is_busy = dict.fromkeys(workers, False)
        self._has_started = False

    def leave_out(self, running: Test) -> None:
        """And those before it."""
        while running in self._coming:
            self._coming.popleft()

    def while_compiling(self, seconds: float) -> None:
        self._has_started |= seconds >= _SECONDS_OF_A_REAL_COMPILE
        self.keep_busy()

    def keep_busy(self) -> None:
        for worker in list(self._is_busy) if self._has_started else ():
            try:
                self._attend_to(worker)
            except (Unavailable, WorkerLost):
                self._retire(worker)

    def close(self) -> None:
        for worker in list(self._is_busy):
            self._retire(worker)

    def _attend_to(self, worker: Worker) -> None:
        if self._is_busy[worker] and worker.has_answer():
            self._is_busy[worker] = False
            with suppress(CaseError):
                worker.collect()
        while self._coming and not self._is_busy[worker]:
            with suppress(CaseError, NothingAdmissible):
                if not may_have_instantiations((test := self._coming.popleft()).case):
                    worker.submit(test, Request(_smallest_sizes(test), study=Study.BUILDS))
                    self._is_busy[worker] = True
        if not self._is_busy[worker]:
            self._retire(worker)

    def _retire(self, worker: Worker) -> None:
        worker.close()
        del self._is_busy[worker]


def _smallest_sizes(test: Test) -> dict[str, int]:
    scope = Scope(test.case, test.variant, {}, test.seed)
    space = admissible_space([axis_of(size, scope) for size in test.case.sizes], scope)
    return dict(zip(test.case.size_names, space.anchor, strict=True))
