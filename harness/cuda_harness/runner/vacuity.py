"""Warnings of checks that checked nothing."""

from collections.abc import Callable, Iterator
from math import prod
from operator import itemgetter

from cuda_harness.example.checks import PARTLY_JUDGED
from cuda_harness.example.data import Data
from cuda_harness.example.request import BASIC_KINDS, LazyPass
from cuda_harness.findings import Check, Verdict
from cuda_harness.runner.case_search import CaseSearch
from cuda_harness.runner.examples import Example
from cuda_harness.runner.known import is_for_other_variants
from cuda_harness.search import Conclusion, Sizes
from cuda_harness.spec.expression import Expression

_FEWEST_LIGHT_EXAMPLES = 3
"""With one kind of data, a mean or a sum may come near zero by chance."""


def vacuity_warnings(case_search: CaseSearch, conclusion: Conclusion, exact: bool) -> Iterator[str]:
    """`exact` says that the user chose the sizes."""
    ran = {
        sizes: each
        for sizes, each in case_search.examples.items()
        if each.reply.verdict is not Verdict.SKIPPED
    }
    yield from sorted(case_search.warnings)
    always = case_search.would_pass or frozenset()
    for lazy in sorted(each for each in always if not each.only_by_tolerance):
        yield f"{_passing(lazy)} in every example: check its value and tolerance"
    if ran and not exact:
        yield from _swallowed_values(case_search, ran, conclusion)
        yield from _unused_launches(case_search, ran)
        yield from _unjudged_values(ran)


def _swallowed_values(
    case_search: CaseSearch, ran: dict[Sizes, Example], conclusion: Conclusion
) -> Iterator[str]:
    audited = {
        sizes: each.reply.audit.would_pass
        for sizes, each in ran.items()
        if each.reply.audit.would_pass is not None
    }
    names = case_search.case.size_names
    measures: dict[str, Callable[[Sizes], int]] = {name: itemgetter(axis) for axis, name in enumerate(names)}
    measures[" * ".join(names)] = prod
    for lazy in sorted({lazy for each in audited.values() for lazy in each if lazy.only_by_tolerance}):
        telling = [sizes for sizes, each in audited.items() if LazyPass(lazy.key, lazy.output) not in each]
        for name, measure in measures.items() if telling else ():
            last = max(map(measure, telling))
            beyond = {sizes for sizes, each in audited.items() if measure(sizes) > last and lazy in each}
            if len(beyond) >= _FEWEST_LIGHT_EXAMPLES or beyond.difference(conclusion.light):
                yield (
                    f"{_passing(lazy)} wherever {name} > {last}, as it is within `atol` of the expected "
                    f"values there: leave that out, or scale it with {name}"
                )
                break


def _passing(lazy: LazyPass) -> str:
    return f"an {lazy.output} output would have passed `{lazy.key}`"


def _unused_launches(case_search: CaseSearch, ran: dict[Sizes, Example]) -> Iterator[str]:
    case, case_sizes = case_search.case, case_search.case_sizes

    def ever_holds(when: Expression) -> bool:
        kinds = BASIC_KINDS if case.buffers.keys() & set(when.names) else BASIC_KINDS[:1]
        data = (Data(case_sizes.scope(sizes), kind) for sizes in ran for kind in kinds)
        return any(each.scope.holds(when, each.initial) for each in data)

    for launch in case.launches:
        if (
            (when := launch.when)
            and not ever_holds(when)
            and not is_for_other_variants(when, case, case_sizes.variant)
        ):
            yield (
                f"{launch.kernel.text} was never launched, as `when: {when.text}` held in no example: "
                "change the condition, or the sizes so that they reach it"
            )
    if case.launch_loop and not any(example.reply.trace.launch_count for example in ran.values()):
        yield f"`{case.launch_loop.text}` yielded no launch in any example: check its conditions"


def _unjudged_values(ran: dict[Sizes, Example]) -> Iterator[str]:
    replies = [example.reply for example in ran.values()]
    causes = {reply.dropped.get(Check.VALUES) for reply in replies}
    if all(reply.is_excused for reply in replies) and not causes & {None, PARTLY_JUDGED}:
        yield (
            "no value was checked, as a known failure is in the way in every example: "
            "repair it, or add sizes at which it does not show"
        )
