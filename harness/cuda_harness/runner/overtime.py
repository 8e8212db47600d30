"""The time of a slow reference, or of a slow kernel on a GPU, which no count of steps or bytes foresees.

Only a test that has lost seconds to them is charged for it, so that no other depends on the machine's speed.
"""

from cuda_harness.example.request import Reply

_USUAL_FACTOR = 4
"""An example may take this many times its work, as on a busy machine."""
_FREE_NANOSECONDS = 3 * 10**9


class Overtime:
    def __init__(self) -> None:
        self._total = 0

    def to_charge(self, reply: Reply, work: int) -> int:
        before = max(self._total, _FREE_NANOSECONDS)
        # One slow example proves nothing: the reference may have been importing or compiling.
        self._total += min(max(reply.work.timed - _USUAL_FACTOR * work, 0), _FREE_NANOSECONDS // 2)
        return max(self._total - before, 0)

    def not_run(self) -> list[str]:
        cause = "the reference or the kernel is slow, so its time counted as work, and another run may differ"
        return [f"some sizes and data: {cause}"] * (self._total > _FREE_NANOSECONDS)
