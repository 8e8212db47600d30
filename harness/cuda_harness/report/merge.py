"""Several runs, such as on other GPUs, hosts or back ends, as one report with a column for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cuda_harness.report.changes import Counterparts
from cuda_harness.report.coverage import lcov_lines
from cuda_harness.report.folder import replace_file
from cuda_harness.report.html import render_page
from cuda_harness.report.markdown import facts_line, fit, message_block, outcome_text
from cuda_harness.report.markup import bullets, code, table
from cuda_harness.report.record import Outcome, Results, TestRecord
from cuda_harness.report.summary import alerts, totals_text
from cuda_harness.report.text import verdict_at
from cuda_harness.report.words import counted


@dataclass(frozen=True)
class MergedRow:
    id: str
    tests: list[TestRecord | None]
    """One for each run; None where that run did not have the test."""

    @property
    def outcome(self) -> Outcome:
        return min((test.outcome for test in self.tests if test), key=lambda outcome: outcome.rank)

    @property
    def is_broken(self) -> bool:
        return any(test.is_broken for test in self.tests if test)

    @property
    def differs(self) -> bool:
        return len({test.outcome for test in self.tests if test}) > 1


@dataclass(frozen=True)
class Merged:
    labels: list[str]
    runs: Sequence[Results]
    rows: list[MergedRow]
    """Worst first."""

    @property
    def title(self) -> str:
        failing = sum(row.outcome.is_failure for row in self.rows)
        differing = sum(row.differs for row in self.rows)
        scope = f"{counted(len(self.rows), 'test')} in {counted(len(self.runs), 'run')}"
        return f"{scope}: {failing:,} failing, {differing:,} with differing outcomes"


def merge(runs: Sequence[Results]) -> Merged:
    rows: dict[str, MergedRow] = {}
    for column, results in enumerate(runs):
        unclaimed = rows.keys() - {test.id for test in results.tests}
        counterparts = Counterparts(unclaimed)
        for test in results.tests:
            other = None if test.id in rows else counterparts.of(test.id)
            key = other if other in unclaimed else test.id
            unclaimed.discard(key)
            rows.setdefault(key, MergedRow(key, [None] * len(runs))).tests[column] = test
    worst_first = sorted(
        rows.values(), key=lambda row: (not row.is_broken, row.outcome.rank, not row.differs)
    )
    return Merged(_labels(runs), runs, worst_first)


def write_merged(merged: Merged, folder: Path) -> None:
    replace_file(folder / "index.html", [render_page("merged.html", merged=merged)])
    replace_file(folder / "lcov.info", lcov_lines(merged.runs))
    replace_file(folder / "matrix.md", [render_merged_markdown(merged)])


def render_merged_markdown(merged: Merged) -> str:
    columns = list(zip(merged.labels, merged.runs, strict=True))
    head = [
        f"# CUDA cases: {merged.title}",
        *(f"> **Warning:** {code(f'{label}: {alert}')}" for label, run in columns for alert in alerts(run)),
        bullets(f"{code(label)}: {totals_text(run)} · {facts_line(run.run)}" for label, run in columns),
    ]
    header = ["test", *map(code, merged.labels)]
    lines = table(header, (_markdown_cells(merged, row) for row in merged.rows)).splitlines()
    text = fit("\n\n".join([*head, "\n".join(lines[:2])]), lines[2:], "\n{}".format, "test")
    return fit(text, list(_failure_sections(merged)), str, "message")


def _labels(runs: Sequence[Results]) -> list[str]:
    """The shortest of these ways to name the runs that tells them apart."""
    devices = [results.run.device for results in runs]
    hosts = [f"{results.run.device} on {results.run.host or 'an unknown host'}" for results in runs]
    numbered = [f"{number}. {device}" for number, device in enumerate(devices, start=1)]
    return next(labels for labels in (devices, hosts, numbered) if len(set(labels)) == len(runs))


def _markdown_cells(merged: Merged, row: MergedRow) -> list[str]:
    cells = [code(row.id)]
    for results, test in zip(merged.runs, row.tests, strict=True):
        smallest = f" {code(verdict_at(test.smallest))}" if test and test.smallest else ""
        cells.append(outcome_text(results, test) + smallest if test else "not run")
    return cells


def _failure_sections(merged: Merged) -> Iterator[str]:
    for row in merged.rows:
        for label, test in zip(merged.labels, row.tests, strict=True):
            if test and test.outcome.is_failure:
                yield f"\n## {code(test.name)} on {code(label)}\n\n{message_block(test)}\n"
                break
