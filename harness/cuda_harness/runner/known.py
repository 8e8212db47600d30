"""`known_failures`: each excuses only what it names, and must still show."""

import ast
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from cuda_harness.errors import CaseError
from cuda_harness.findings import Finding, Location, Verdict
from cuda_harness.report.record import Excused
from cuda_harness.report.words import first_line
from cuda_harness.runner.case_search import CaseSearch
from cuda_harness.runner.case_sizes import CaseSizes
from cuda_harness.runner.examples import NEEDED_CHECK, Example
from cuda_harness.search import Conclusion, Sizes
from cuda_harness.spec import Case, Scope
from cuda_harness.spec.case import KnownFailure, Variant
from cuda_harness.spec.expression import Expression


@dataclass(frozen=True)
class Absence:
    """A bug on record that did not show."""

    entry: KnownFailure
    excuse: str | None
    """Why this run could have missed it."""

    def __str__(self) -> str:
        verdicts = " or ".join(sorted(self.entry.verdicts, key=lambda verdict: verdict.rank))
        where = "".join(f" at `{text}`" for text in self.entry.at[:1])
        problem = f"the known failure did not show{where} ({verdicts}: {self.entry.reason})"
        if self.excuse:
            return f"{problem}, but {self.excuse}"
        return f"{problem}\n\nIf it is repaired, take it out of known_failures."


def absences(case_search: CaseSearch, conclusion: Conclusion, exact: bool) -> Iterable[Absence]:
    """`exact` says that the user chose the sizes."""
    case, case_sizes = case_search.case, case_search.case_sizes
    for index, entry in enumerate(case.known_failures):
        if index in case_search.shown:
            continue
        inside = {
            sizes: each for sizes, each in case_search.examples.items() if _covers(entry, case_sizes, sizes)
        }
        budgets = list(_budgets_in_the_way(entry, case, case_sizes, conclusion.left_out))
        far = (each for sizes, each in case_search.far_examples.items() if _covers(entry, case_sizes, sizes))
        if entry.verdicts == {Verdict.INDEX_OVERFLOW} and _are_whole(far):
            yield Absence(entry, "--cuda-at chose the sizes" if exact else None)
        elif inside or budgets or not is_for_other_variants(entry.when, case, case_sizes.variant):
            excuse = _excuse(entry, inside, budgets, conclusion.light)
            yield Absence(entry, "--cuda-at chose the sizes" if exact else excuse)


def excused_places(case: Case, examples: Iterable[Example]) -> list[Excused]:
    counts = Counter(
        place
        for example in examples
        for place in {
            _excused_place(each) for each in example.reply.findings if each.known_failure is not None
        }
    )
    return [
        Excused(case.known_failures[index].reason, verdict, lines, buffer or None, count)
        for (index, _, verdict, lines, buffer), count in sorted(counts.items())
    ]


def blanket_warnings(case: Case, examples: Collection[Example]) -> Iterator[str]:
    """Where an entry may be covering a second bug."""
    on_record = {
        (finding.verdict, str(finding.buffer))
        for example in examples
        for finding in example.reply.findings
        if finding.known_failure is not None
        and finding.verdict in case.known_failures[finding.known_failure].verdicts
    }
    unexcused = {f.verdict for each in examples for f in each.reply.findings if f.fails}
    for index, entry in enumerate(case.known_failures):
        by_example = [[f for f in each.reply.findings if f.known_failure == index] for each in examples]
        findings = [finding for each in by_example for finding in each]
        subject = f"the known failure `{first_line(entry.reason)}`"
        if entry.at and not findings and entry.verdicts & unexcused:
            yield f"{subject} excused nothing, as no finding is at `{entry.at[0]}`: check its `at` and `when`"
        if not entry.at and len(places := _separate_places(entry, by_example)) > 1:
            what = "the name of each buffer" if entry.is_about_values else "text from each line"
            yield (
                f"{subject} covers {len(places)} places ({'; '.join(places)}), so it would hide a new bug: "
                f"give it `at`, with {what} that it is meant for"
            )
        raced = {finding.buffer for finding in findings if finding.verdict is Verdict.RACE and not entry.at}
        echoes = {
            (f.verdict, str(f.buffer))
            for f in findings
            if f.verdict.is_about_values and f.buffer not in raced
        }
        for verdict, buffer in sorted(echoes - on_record):
            yield (
                f"{subject} also covers {verdict} in {buffer}, which may be another bug: "
                f"if it is the same, add {verdict} to the entry's `verdict`"
            )


def _excused_place(finding: Finding) -> tuple[int, int, Verdict, tuple[Location, ...], str]:
    lines, verdict = tuple(sorted(set(finding.locations))), finding.verdict
    return finding.known_failure or 0, verdict.rank, verdict, lines, finding.buffer or ""


def _separate_places(entry: KnownFailure, by_example: list[list[Finding]]) -> list[str]:
    """A thread that lacks a guard reads out of bounds on its way to the write, and that is one bug."""
    findings = [finding for each in by_example for finding in each]
    if overflows := [each for each in findings if each.verdict is Verdict.INDEX_OVERFLOW]:
        effects = {at for each in overflows for at in each.locations}
        others = {_lines(each) for each in findings if not effects.issuperset(each.locations)}
        return sorted(others.union(str(at) for each in overflows for at in each.locations[:1]))
    if entry.is_about_values:
        return sorted({str(finding.buffer) for finding in findings if finding.verdict in entry.verdicts})
    on_the_way: set[str] = set()
    for each in by_example:
        writers = {f.details.get("thread") for f in each if f.verdict is Verdict.OUT_OF_BOUNDS_WRITE}
        reads = (finding for finding in each if finding.verdict is Verdict.OUT_OF_BOUNDS_READ)
        on_the_way.update(_lines(read) for read in reads if read.details.get("thread") in writers)
    writes = {(_lines(f), f.buffer) for f in findings if f.verdict is Verdict.OUT_OF_BOUNDS_WRITE}
    others = set(map(_lines, findings)) - on_the_way - {lines for lines, _ in writes} - {""}
    return sorted({*others, *(f"{buffer} at {lines}" for lines, buffer in writes if lines)})


def _lines(finding: Finding) -> str:
    return " with ".join(map(str, sorted(set(finding.locations))))


def _are_whole(far_examples: Iterable[Example]) -> bool:
    """Whether there are some, and they ran to their ends."""
    replies = [example.reply for example in far_examples if example.is_far]
    return bool(replies) and not any(reply.dropped for reply in replies)


def _covers(entry: KnownFailure, case_sizes: CaseSizes, sizes: Sizes) -> bool:
    return case_sizes.scope(sizes).holds(entry.when)


def _budgets_in_the_way(
    entry: KnownFailure, case: Case, case_sizes: CaseSizes, left_out: Mapping[Sizes, str]
) -> Iterator[str]:
    for sizes, budget in left_out.items():
        if budget == "memory" and entry.when and case_sizes.may_make_data(entry.when):
            may_cover = _is_possible(entry.when, case, case_sizes.variant, doubt=True)
        else:
            may_cover = _covers(entry, case_sizes, sizes)
        if may_cover:
            yield budget


def is_for_other_variants(when: Expression | None, case: Case, variant: Variant) -> bool:
    """Asked of a condition that held at no size tried. One that suits no variant is for none."""
    if when is None or _is_possible(when, case, variant, doubt=False):
        return False
    return any(_is_possible(when, case, other, doubt=True) for other in case.variants)


def _is_possible(condition: Expression, case: Case, variant: Variant, doubt: bool) -> bool:
    """Whether the variant leaves it a chance. `doubt` answers for a comparison of a size with a variant."""
    if isinstance(tree := condition.tree, ast.BoolOp):
        parts = (Expression.parse(ast.unparse(part), condition.span) for part in tree.values)
        combine = all if isinstance(tree.op, ast.And) else any
        return combine(_is_possible(part, case, variant, doubt) for part in parts)
    names = list(condition.names)
    for name in names:
        names += case.let[name].names if name in case.let else ()
    if set(names) & {*case.size_names, *case.buffers}:
        return doubt or not set(names) & set(variant)
    try:
        return Scope(case, variant, {}, 0).holds(condition)
    except CaseError:
        return doubt  # An earlier part of the condition guards this one.


def _excuse(
    entry: KnownFailure, inside: Mapping[Sizes, Example], budgets: list[str], light: Collection[Sizes]
) -> str | None:
    needed = {NEEDED_CHECK[verdict] for verdict in entry.verdicts if verdict in NEEDED_CHECK}
    for example in inside.values():
        if example.reply.verdict is Verdict.SKIPPED:
            return f"some sizes were skipped: {example.reply.skipped}"
        if example.reply.verdict is Verdict.PASS and (lacking := needed - example.reply.checks):
            return f"the check for {min(lacking)} did not run at every size"
    if budgets:
        return f"the budget for {budgets[0]} left out sizes where it may"
    if inside and all(sizes in light for sizes in inside):
        return "the budget allowed only one kind of data where it may"
    return None
