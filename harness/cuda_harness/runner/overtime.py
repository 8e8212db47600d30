"""The time of a slow reference, or of a slow kernel on a GPU, which no count of steps or bytes foresees.

Only a test that has lost many seconds to them is charged, so that no other depends on the machine's speed.
"""

from cuda_harness.example.request import Reply
from cuda_harness.search import Budget

_USUAL_FACTOR = 4
"""An example may take this many times its work, as on a busy machine."""
_USUAL_NANOSECONDS = 5 * 10**6
"""And this long besides, as on a GPU that others share."""
_FREE_NANOSECONDS = 10 * 10**9


class Overtime:
    """For exploring alone: a failure is worth its shrinking."""

    def __init__(self, budget: Budget) -> None:
        self._has_a_deadline = budget.seconds is not None
        self._total = 0

    def to_charge(self, reply: Reply, work: int) -> int:
        if self._has_a_deadline:
            return 0
        before = max(self._total, _FREE_NANOSECONDS)
        excess = max(reply.work.timed - _USUAL_FACTOR * work - _USUAL_NANOSECONDS, 0)
        # One slow example proves nothing: the reference may have been importing or compiling.
        self._total += min(excess, _FREE_NANOSECONDS // 2)
        return max(self._total - before, 0)

    def not_run(self) -> list[str]:
        line = (
            "many sizes between the boundaries, and some data: the reference or the kernel is slow, so its "
            "time counted as work (--cuda-profile=nightly, --cuda-time-budget)"
        )
        return [line] * (self._total > _FREE_NANOSECONDS)
