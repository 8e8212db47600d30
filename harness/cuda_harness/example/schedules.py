"""Which other schedules an example gets, and what a failure says of them."""

from collections.abc import Iterator

from cuda_harness.backends.protocol import Order, Schedule
from cuda_harness.spec import Scope

LABEL = "schedule"
"""Of the row of a finding that names it."""
OVER_BUDGET = "too much work for other schedules in this profile"
SPINS = "threads waited for each other too long under another schedule"
_WORDS = {
    Order.REVERSED: "the last blocks, warps and lanes run first",
    Order.TURNS_FROM_FIRST: "threads take turns at atomics and volatile accesses, the first thread first",
    Order.TURNS_FROM_LAST: "threads take turns at atomics and volatile accesses, the last thread first",
    Order.SHUFFLED: "blocks, warps and lanes in a seeded order, switching at atomics and volatile accesses",
    Order.LATE_STORES: "a store that no fence follows reaches other blocks late",
}
_SMALL_EXECUTION = 2 * 10**7
"""Steps. Any profile can afford to repeat one of these."""


def schedules_for(scope: Scope, orders: tuple[Order, ...]) -> Iterator[tuple[Schedule, str]]:
    seed = scope.entropy("the schedule") % 2**32
    return ((Schedule(order, seed), _WORDS[order]) for order in orders)


def is_affordable(usual_steps: int, allowance: int | None) -> bool:
    return allowance is None or usual_steps <= max(_SMALL_EXECUTION, allowance // 256)


def steps_allowed(usual_steps: int) -> int:
    """Threads that wait for each other spin, which they hardly do when each runs to its end."""
    return 16 * usual_steps + _SMALL_EXECUTION
