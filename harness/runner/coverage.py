"""What a test left untested, and what it may have tested in vain."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from harness.findings import Check, Verdict
from harness.runner.evidence import Example
from harness.search import Dimension, Sizes

_BUDGET_HINTS = {
    "memory": "over the memory budget (--cuda-memory)",
    "work": "over the profile's work budget",
    "time": "out of time (--cuda-time-budget)",
    "builds": "each needs a compile of its own",
}


def untested(
    dimensions: Sequence[Dimension], examples: Collection[Example], left_out: Mapping[Sizes, str]
) -> Iterator[str]:
    ran = [example for example in examples if example.reply.verdict is not Verdict.SKIPPED]
    budgets = "; ".join(_BUDGET_HINTS.get(budget, budget) for budget in sorted(set(left_out.values())))
    for dimension in dimensions if ran else ():
        largest = max(example.sizes[dimension.name] for example in ran)
        if largest < dimension.values[-1] and budgets:
            yield f"{dimension.name} above {largest}, up to {dimension.values[-1]}: {budgets}"
    if left_out:
        yield f"{len(left_out)} of the boundary sizes: {budgets}"
    skipped = [example.reply for example in examples if example.reply.verdict is Verdict.SKIPPED]
    for reason in sorted({reply.skipped or "" for reply in skipped if not reply.over_budget}):
        yield f"some sizes: {reason}"
    yield from _dropped_checks(ran)


def vacuity_warnings(would_pass: Collection[tuple[str, str]]) -> Iterator[str]:
    for key, lazy in sorted(would_pass):
        yield f"an {lazy} output would have passed `{key}` in every example: check its value and tolerance"


def _dropped_checks(examples: Collection[Example]) -> Iterator[str]:
    counts: defaultdict[tuple[str, str], int] = defaultdict(int)
    for example in examples:
        dropped = example.reply.dropped
        for cause in set(dropped.values()):
            checks = ", ".join(check for check in Check if dropped.get(check) == cause)
            counts[checks, cause] += 1
    for (checks, cause), count in sorted(counts.items()):
        yield f"{checks} in {count} of {len(examples)} examples: {cause}"
