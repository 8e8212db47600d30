"""Which of an example's findings the case's `known_failures` excuse."""

from collections.abc import Sequence
from dataclasses import replace

from cuda_harness.findings import Finding, Verdict
from cuda_harness.spec import Scope
from cuda_harness.spec.case import KnownFailure


def entries_at(scope: Scope) -> dict[int, KnownFailure]:
    """Those whose `when` holds, by their position."""
    return {at: entry for at, entry in enumerate(scope.case.known_failures) if scope.holds(entry.when)}


def names(entry: KnownFailure, finding: Finding) -> bool:
    return not finding.noted and finding.verdict in entry.verdicts and _reaches(entry, finding)


def excused(findings: Sequence[Finding], scope: Scope, stray_reads_matter: bool = False) -> list[Finding]:
    """The same findings, each with the entry that excuses it.

    An entry excuses what it names, and what ranks below that and so may follow from it. Wrong values do not
    follow from a read out of bounds, unless `stray_reads_matter`: what it gave has reached the result.
    """
    if all(finding.noted for finding in findings) or not (entries := entries_at(scope)):
        return list(findings)
    narrowest_first = sorted(entries, key=lambda at: not entries[at].at)
    named = [(at, finding) for at in narrowest_first for finding in findings if names(entries[at], finding)]

    def may_follow(finding: Finding, at: int, cause: Finding) -> bool:
        if finding.verdict.is_about_values and cause.verdict is Verdict.OUT_OF_BOUNDS_READ:
            return stray_reads_matter
        return cause.verdict.rank < finding.verdict.rank and _reaches(entries[at], finding)

    def marked(finding: Finding) -> Finding:
        if finding.noted or finding.known_failure is not None:
            return finding
        excuses = [at for at, each in named if each is finding]
        excuses += (at for at, cause in named if may_follow(finding, at, cause))
        return replace(finding, known_failure=excuses[0]) if excuses else finding

    return list(map(marked, findings))


def _reaches(entry: KnownFailure, finding: Finding) -> bool:
    """Either line of a race will do. A finding without a line cannot be told apart, so it is reached."""
    if not entry.at or not finding.locations:
        return True
    lines = [_without_spaces(location.source_line() or "") for location in finding.locations]
    return any(_without_spaces(text) in line for text in entry.at for line in lines)


def _without_spaces(text: str) -> str:
    """So that a formatter does not break `at`."""
    return "".join(text.split())
