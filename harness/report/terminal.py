"""The pass/fail matrices and the news of a run, for a terminal."""

from collections.abc import Callable, Iterator

from harness.report.changes import baseline_text, change_lists
from harness.report.matrix import Mark, Matrix, Row, build_matrix, mark_of
from harness.report.record import Changes, Outcome, Results, Run, TestRecord
from harness.report.summary import CaseGroup, alerts, cases_worst_first, examples_text, variant_label
from harness.report.words import counted, printable

Paint = Callable[[str, str], str]
"""Takes text and the name of a colour, or "bold"."""

_MOST_CASES = 20
_MOST_NOTES = 3
_MOST_IDS = 20
_COLUMN_COUNTS = range(14, 3, -1)
_SYMBOLS = {Mark.FAIL: "F", Mark.KNOWN: "x", Mark.PASS: ".", Mark.SKIP: "s", Mark.NOT_RUN: ""}
_LEGEND = ". passed   F failed   x known failure   s skipped   blank: not run"
_COLOURS: dict[Mark | Outcome, str] = {
    Mark.FAIL: "red",
    Mark.PASS: "green",
    Outcome.FAILED: "red",
    Outcome.ERROR: "red",
    Outcome.PASSED: "green",
}


def render_header(run: Run) -> str:
    device = run.device + (f", driver {run.driver}" if run.driver else "")
    line = f"cuda: {run.backend} back end ({device}), nvcc {run.nvcc}, profile {run.profile}, seed {run.seed}"
    return line + (f"\ncuda: no GPU is used: {run.fallback_reason}" if run.fallback_reason else "")


def render_summary(results: Results, width: int, paint: Paint, every_case: bool) -> Iterator[str]:
    cases = cases_worst_first(results)
    shown = cases if every_case or len(cases) <= _MOST_CASES else list(filter(_needs_attention, cases))
    for case in shown:
        yield from _case_lines(case, width, paint)
        yield ""
    if any(test.examples for case in shown for test in case.tests):
        yield _LEGEND
    if len(shown) < len(cases):
        yield f"{counted(len(cases) - len(shown), 'more case')} without news; -v shows them"
    if results.changes:
        yield from _change_lines(results.changes, paint)
    yield from (paint(alert, "red") for alert in alerts(results))


def _needs_attention(case: CaseGroup) -> bool:
    skipped = any(test.outcome is Outcome.SKIPPED for test in case.tests)
    return case.outcome.is_failure or skipped or bool(case.warnings)


def _case_lines(case: CaseGroup, width: int, paint: Paint) -> Iterator[str]:
    yield paint(printable(case.name), "bold")
    yield from _table_lines(_widest_matrix(case, width), paint)
    yield from (paint(f"  warning: {printable(warning)}", "yellow") for warning in case.warnings)
    yield from (f"  not run: {printable(sentence)}" for sentence in case.not_run[:_MOST_NOTES])
    if len(case.not_run) > _MOST_NOTES:
        yield f"  not run: ... and {len(case.not_run) - _MOST_NOTES} more"


def _widest_matrix(case: CaseGroup, width: int) -> Matrix:
    for count in _COLUMN_COUNTS:
        matrix = build_matrix(case.tests, count)
        if all(len(line) <= width for line in _table_lines(matrix, lambda text, _: text)):
            break
    return matrix


def _table_lines(matrix: Matrix, paint: Paint) -> Iterator[str]:
    labels = [printable(variant_label(row.test)) for row in matrix.rows]
    label_width = max(len(label) for label in (*labels, *matrix.size_names))
    widths = [max((len(str(value)) for value in point), default=1) for point in matrix.columns]
    for axis, name in enumerate(matrix.size_names):
        values = [f"{point[axis]:>{width}}" for point, width in zip(matrix.columns, widths, strict=True)]
        yield "  ".join(["", name.rjust(label_width), *values])
    for label, row in zip(labels, matrix.rows, strict=True):
        yield "  ".join(["", label.ljust(label_width), *_cells(row, widths, paint), _result(row.test, paint)])


def _cells(row: Row, widths: list[int], paint: Paint) -> Iterator[str]:
    for example, width in zip(row.cells, widths, strict=True):
        mark = mark_of(example)
        yield paint(_SYMBOLS[mark].rjust(width), _COLOURS.get(mark, "yellow"))


def _result(test: TestRecord, paint: Paint) -> str:
    outcome = paint(test.outcome, _COLOURS.get(test.outcome, "yellow"))
    return f"{outcome}, {examples_text(test)}" if test.examples else outcome


def _change_lines(changes: Changes, paint: Paint) -> Iterator[str]:
    lists = change_lists(changes)
    yield f"{'Changes' if lists else 'No change'} since the baseline ({baseline_text(changes.baseline)})"
    for title, ids in lists.items():
        yield from (f"  {paint(title, 'bold')}: {printable(test_id)}" for test_id in ids[:_MOST_IDS])
        if len(ids) > _MOST_IDS:
            yield f"  {paint(title, 'bold')}: ... and {len(ids) - _MOST_IDS} more"
