"""What a test left untested."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from cuda_harness.findings import Check, Verdict
from cuda_harness.report.words import counted, sizes_text
from cuda_harness.runner.examples import Example
from cuda_harness.search import Axis, Conclusion, Sizes

_LIBRARIES = ("cub::", "thrust::")
_MOST_NAMED = 5
_BUDGET_HINTS = {
    "memory": "over the memory budget (--cuda-memory)",
    "work": "over the profile's work budget (--cuda-profile)",
    "time": "out of time (--cuda-time-budget)",
    "hangs and crashes": "smaller sizes hung or crashed",
    "builds": "over the profile's number of compiles",
}


def untested(axes: Sequence[Axis], examples: Collection[Example], conclusion: Conclusion) -> Iterator[str]:
    ran = [each for each in examples if each.reply.verdict is not Verdict.SKIPPED and not each.is_far]
    yield from _left_out(axes, ran, conclusion.left_out)
    if all(bug.excused for bug in conclusion.bugs):
        yield from _one_kind_of_data(axes, ran, conclusion)
    if conclusion.out_of_time:
        yield f"the rest of the sizes between boundaries: {_hints(['time'])}"
    skipped = (example.reply for example in examples if example.reply.verdict is Verdict.SKIPPED)
    for reason, count in sorted(Counter(reply.skipped for reply in skipped).items()):
        yield f"{counted(count, 'example')}: {reason}"
    yield from _dropped_checks(ran)
    yield from _idle_kernels(ran)


def outside_ranges(axes: Sequence[Axis], chosen: Mapping[str, int]) -> Iterator[str]:
    for axis in axes:
        if axis.name in chosen and chosen[axis.name] not in axis.values:
            yield f"{axis.name}={chosen[axis.name]} of --cuda-at is not among the case's own sizes"


def _left_out(axes: Sequence[Axis], ran: Collection[Example], left_out: Mapping[Sizes, str]) -> Iterator[str]:
    """Each size that was left out is in one line only: past the largest that ran, or else in the count."""
    between = dict(left_out)
    for i, axis in enumerate(axes if ran else ()):
        largest = max(example.sizes[axis.name] for example in ran)
        if beyond := {sizes: budget for sizes, budget in left_out.items() if sizes[i] > largest}:
            top = max(sizes[i] for sizes in beyond)
            yield f"{axis.name} above {largest}, up to {top}: {_hints(beyond.values())}"
            between = {sizes: budget for sizes, budget in between.items() if sizes not in beyond}
    for budget in sorted(set(between.values())):
        first, *others = (sizes for sizes, blamed in between.items() if blamed == budget)
        named = sizes_text({axis.name: size for axis, size in zip(axes, first, strict=True)})
        more = f" and {counted(len(others), 'other boundary size')}" if others else ""
        yield f"{named or 'the only example'}{more}: {_hints([budget])}"


def _one_kind_of_data(
    axes: Sequence[Axis], ran: Collection[Example], conclusion: Conclusion
) -> Iterator[str]:
    """Where the largest examples had one kind, and so a fault that begins there could have passed."""
    settled = [example for example in ran if tuple(example.sizes.values()) not in conclusion.light]
    hint = _hints(["time" if conclusion.out_of_time else "work"])
    for name in (axis.name for axis in axes if settled):
        reached, largest = (max(example.sizes[name] for example in each) for each in (settled, ran))
        if reached < largest:
            yield f"other kinds of data for {name} above {reached}, up to {largest}: {hint}"


def _idle_kernels(ran: Collection[Example]) -> Iterator[str]:
    idle = [each for example in ran if (each := example.reply.trace.idle_kernels) is not None]
    # Host code as it ships launches unseen.
    if idle and any(example.reply.trace.launch_count for example in ran):
        names = sorted(name for name in frozenset.intersection(*idle) if not name.startswith(_LIBRARIES))
        if names:
            more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
            yield f"{', '.join(names[:_MOST_NAMED])}{more}: launched in no example"


def _hints(budgets: Iterable[str]) -> str:
    return "; ".join(_BUDGET_HINTS[budget] for budget in sorted(set(budgets)))


def _dropped_checks(examples: Collection[Example]) -> Iterator[str]:
    counts: defaultdict[tuple[str, str], int] = defaultdict(int)
    for example in examples:
        dropped = example.reply.dropped
        for cause in set(dropped.values()):
            checks = ", ".join(check for check in Check if dropped.get(check) == cause)
            counts[checks, cause] += 1
    for (checks, cause), count in sorted(counts.items()):
        yield f"{checks} in {count} of {len(examples)} examples: {cause}"
