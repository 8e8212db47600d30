"""`known_failures`: each excuses only what it names, and must still show."""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from cuda_harness.errors import CaseError
from cuda_harness.findings import Verdict
from cuda_harness.runner.boundaries import Terrain
from cuda_harness.runner.evidence import NEEDED_CHECK, Example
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
        problem = f"the known failure did not show ({verdicts}: {self.entry.reason})"
        if self.excuse:
            return f"{problem}, but {self.excuse}"
        return f"{problem}\n\nIf it is repaired, take it out of known_failures."


def entries_at(scope: Scope) -> list[KnownFailure]:
    return [entry for entry in scope.case.known_failures if scope.holds(entry.when)]


def absences(
    case: Case,
    terrain: Terrain,
    examples: Mapping[Sizes, Example],
    conclusion: Conclusion,
    exact: bool,
) -> Iterable[Absence]:
    """`exact` says that the user chose the sizes."""
    for entry in case.known_failures:
        inside = {sizes: example for sizes, example in examples.items() if _covers(entry, terrain, sizes)}
        if any(_shows(entry, example) for example in inside.values()):
            continue
        budgets = list(_budgets_in_the_way(entry, case, terrain, conclusion.left_out))
        if inside or budgets or not _is_for_other_variants(entry, case, terrain):
            excuse = _excuse(entry, inside, budgets, conclusion.light)
            yield Absence(entry, "--cuda-at chose the sizes" if exact else excuse)


def _covers(entry: KnownFailure, terrain: Terrain, sizes: Sizes) -> bool:
    return terrain.scope(sizes).holds(entry.when)


def _budgets_in_the_way(
    entry: KnownFailure, case: Case, terrain: Terrain, left_out: Mapping[Sizes, str]
) -> Iterator[str]:
    for sizes, budget in left_out.items():
        if budget == "memory" and entry.when and terrain.may_make_data(entry.when):
            may_cover = _is_possible(entry.when, case, terrain.variant, doubt=True)
        else:
            may_cover = _covers(entry, terrain, sizes)
        if may_cover:
            yield budget


def _shows(entry: KnownFailure, example: Example) -> bool:
    return any(finding.verdict in entry.verdicts and not finding.noted for finding in example.reply.findings)


def _is_for_other_variants(entry: KnownFailure, case: Case, terrain: Terrain) -> bool:
    """Asked of an entry whose `when` held at no size tried. One that suits no variant is for none."""
    if entry.when is None or _is_possible(entry.when, case, terrain.variant, doubt=False):
        return False
    return any(_is_possible(entry.when, case, variant, doubt=True) for variant in case.variants)


def _is_possible(condition: Expression, case: Case, variant: Variant, doubt: bool) -> bool:
    """Whether the variant leaves it a chance. `doubt` answers for a comparison of a size with a variant."""
    if isinstance(tree := condition.tree, ast.BoolOp):
        parts = (Expression.parse(ast.unparse(part), condition.place) for part in tree.values)
        combine = all if isinstance(tree.op, ast.And) else any
        return combine(_is_possible(part, case, variant, doubt) for part in parts)
    names = list(condition.names)
    for name in names:
        names += case.let[name].names if name in case.let else ()
    if set(names) & set(case.size_names):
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
