"""`known_failures`: each excuses only what it names, and must still show."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from harness.errors import CaseError
from harness.findings import Verdict
from harness.runner.boundaries import Terrain
from harness.runner.evidence import NEEDED_CHECK, Example
from harness.search import Sizes
from harness.spec import Case, Scope
from harness.spec.case import KnownFailure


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
    left_out: Mapping[Sizes, str],
    exact: bool,
) -> Iterable[Absence]:
    """`exact` says that the user chose the sizes."""
    for entry in case.known_failures:
        inside = [example for sizes, example in examples.items() if _covers(entry, terrain, sizes)]
        if any(_shows(entry, example) for example in inside):
            continue
        budgets = [budget for sizes, budget in left_out.items() if _covers(entry, terrain, sizes)]
        if inside or budgets or _belongs_to_variant(entry, case, terrain):
            yield Absence(entry, "--cuda-at chose the sizes" if exact else _excuse(entry, inside, budgets))


def _covers(entry: KnownFailure, terrain: Terrain, sizes: Sizes) -> bool:
    return terrain.scope(sizes).holds(entry.when)


def _shows(entry: KnownFailure, example: Example) -> bool:
    return any(finding.verdict in entry.verdicts and not finding.noted for finding in example.reply.findings)


def _belongs_to_variant(entry: KnownFailure, case: Case, terrain: Terrain) -> bool:
    """A `when` that holds at no size tried is meant for another variant only if it mentions one."""
    names = list(entry.when.names if entry.when else ())
    for name in names:
        names += case.let[name].names if name in case.let else ()
    if not set(names) & set(case.variants[0]):
        return True
    corners = (tuple(dimension.values[end] for dimension in terrain.dimensions) for end in (0, -1))
    try:
        return any(_covers(entry, terrain, corner) for corner in corners)
    except CaseError:
        return False  # A corner need not meet `require`.


def _excuse(entry: KnownFailure, inside: list[Example], budgets: list[str]) -> str | None:
    needed = {NEEDED_CHECK[verdict] for verdict in entry.verdicts if verdict in NEEDED_CHECK}
    for example in inside:
        if example.reply.verdict is Verdict.SKIPPED:
            return f"some sizes were skipped: {example.reply.skipped}"
        if example.reply.verdict is Verdict.PASS and (lacking := needed - example.reply.checks):
            return f"the check for {min(lacking)} did not run at every size"
    return f"the budget for {budgets[0]} left out sizes where it may" if budgets else None
