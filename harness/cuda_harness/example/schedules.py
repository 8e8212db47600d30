"""Which other schedules an example gets, and what a failure says of them."""

from collections.abc import Iterator

from cuda_harness.backends.protocol import Order, Schedule
from cuda_harness.findings import Finding, Verdict
from cuda_harness.spec import Scope

LABEL = "schedule"
"""Of the row of a finding that names it."""
EMULATION_DIFFERS = "the CPU back end does not give the results of the GPU even in its usual schedule"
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


def is_luck(finding: Finding) -> bool:
    """Each size is shuffled in its own way, so those that fail make no pattern."""
    return finding.details.get(LABEL) == _WORDS[Order.SHUFFLED]


def obstacle(usual_steps: int, allowance: int | None, on_record: list[Finding]) -> str | None:
    if any(
        not each.noted and (each.verdict is Verdict.RACE or each.verdict.is_about_values)
        for each in on_record
    ):
        return "what another schedule changes could be the known failure"
    if allowance is not None and usual_steps > max(_SMALL_EXECUTION, allowance // 256):
        return "too much work for other schedules in this profile"
    return None


def news_in(findings: list[Finding], usual: list[Finding]) -> list[Finding]:
    """A read that missed a late store is a race only if it has done harm."""
    seen = {(each.verdict, each.locations) for each in usual if not each.noted}
    news = [each for each in findings if not each.noted and (each.verdict, each.locations) not in seen]
    return news if any(each.verdict is not Verdict.RACE for each in news) else []


def steps_allowed(usual_steps: int) -> int:
    """Threads that wait for each other spin, which they hardly do when each runs to its end."""
    return 16 * usual_steps + _SMALL_EXECUTION
