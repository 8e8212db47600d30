"""Warnings of checks that checked nothing."""

from collections.abc import Iterator

from cuda_harness.example.checks import PARTLY_JUDGED
from cuda_harness.example.data import Data
from cuda_harness.example.request import DataKind, Lazy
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
    always = case_search.would_pass or set()
    for key, lazy in sorted(each for each in always if each[1] is not Lazy.ZEROS_BY_TOLERANCE):
        yield f"an {lazy} output would have passed `{key}` in every example: check its value and tolerance"
    if ran and not exact:
        yield from _swallowed_values(case_search, ran, conclusion)
        yield from _unused_launches(case_search, ran)
        yield from _unjudged_values(ran)


def _swallowed_values(
    case_search: CaseSearch, ran: dict[Sizes, Example], conclusion: Conclusion
) -> Iterator[str]:
    audited = {
        sizes: each.reply.would_pass for sizes, each in ran.items() if each.reply.would_pass is not None
    }
    keys = {key for each in audited.values() for key, lazy in each if lazy is Lazy.ZEROS_BY_TOLERANCE}
    for key in sorted(keys):
        telling = [sizes for sizes, each in audited.items() if (key, Lazy.ZEROS) not in each]
        for axis, name in enumerate(case_search.case.size_names if telling else ()):
            last = max(sizes[axis] for sizes in telling)
            beyond = [
                s for s, each in audited.items() if s[axis] > last and (key, Lazy.ZEROS_BY_TOLERANCE) in each
            ]
            if len(beyond) >= _FEWEST_LIGHT_EXAMPLES or not all(
                sizes in conclusion.light for sizes in beyond
            ):
                yield (
                    f"an all-zero output would have passed `{key}` wherever {name} > {last}, "
                    f"as the expected values are within `atol` there: leave it out, or scale it with {name}"
                )


def _unused_launches(case_search: CaseSearch, ran: dict[Sizes, Example]) -> Iterator[str]:
    case, case_sizes = case_search.case, case_search.case_sizes

    def ever_holds(when: Expression) -> bool:
        kinds = list(DataKind) if case.buffers.keys() & set(when.names) else [DataKind.MIXED]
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
    if case.launch_loop and not any(example.reply.loop_turns for example in ran.values()):
        yield f"`{case.launch_loop.text}` yielded no launch in any example: check its conditions"


def _unjudged_values(ran: dict[Sizes, Example]) -> Iterator[str]:
    replies = [example.reply for example in ran.values()]
    causes = {reply.dropped.get(Check.VALUES) for reply in replies}
    if all(reply.is_excused for reply in replies) and not causes & {None, PARTLY_JUDGED}:
        yield (
            "no value was checked, as a known failure is in the way in every example: "
            "repair it, or add sizes at which it does not show"
        )
