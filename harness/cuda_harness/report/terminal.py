"""The pass/fail matrices and the news of a run, for a terminal."""

from collections.abc import Callable, Iterator

from cuda_harness.report.changes import baseline_text, change_lists
from cuda_harness.report.coverage import source_files, stretch_text
from cuda_harness.report.matrix import Mark, Matrix, Row, build_matrix, mark_of
from cuda_harness.report.record import Changes, Outcome, Results, Run, TestRecord
from cuda_harness.report.summary import (
    CaseGroup,
    alerts,
    cases_worst_first,
    examples_text,
    is_new,
    outcome_counts,
    variant_label,
)
from cuda_harness.report.text import headline, leads_with_reason, pattern_text, verdict_at
from cuda_harness.report.words import counted, printable

Paint = Callable[[str, str], str]
"""Takes text and the name of a colour, or "bold"."""

_FEW_CASES = 3
_MOST_MATRICES = 10
_MOST_LINES = 20
_MOST_IDS = 20
_MOST_QUOTED = 10
_COLUMN_COUNTS = (14, 12, 10, 8, 7, 6, 5, 4)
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


def render_summary(results: Results, width: int, paint: Paint, verbose: bool) -> Iterator[str]:
    """Matrices for the cases that matter most, a line for each of the others, and last the news."""
    cases = cases_worst_first(results)
    in_full = verbose or len(cases) <= _FEW_CASES
    drawn = cases if in_full else _worst_cases(cases)[:_MOST_MATRICES]
    for case in drawn:
        yield from _case_lines(results, case, width, paint)
        yield from (f"  checked: {printable(sentence)}" for sentence in case.far if in_full)
        yield from (f"  not run: {printable(sentence)}" for sentence in case.not_run if in_full)
        yield ""
    if any(test.examples for case in drawn for test in case.tests):
        yield from (_LEGEND, "")
    yield from _brief_lines(cases[len(drawn) :], paint)
    if not in_full and (partial := sum(bool(test.not_run) for test in results.tests)):
        yield f"Some sizes or checks were not run in {counted(partial, 'test')}: -v says which and why."
    yield from _missed_lines(results, paint, in_full)
    if results.changes:
        yield from _change_lines(results.changes, paint)
    yield from (paint(alert, "red") for alert in alerts(results))


def _missed_lines(results: Results, paint: Paint, in_full: bool) -> Iterator[str]:
    files = [file for file in source_files([results]) if file.missed]
    for file in files[: None if in_full else _MOST_LINES]:
        stretches = file.stretches
        listed = ", ".join(map(stretch_text, stretches[:_MOST_IDS])) + ", ..." * (len(stretches) > _MOST_IDS)
        yield paint(f"never ran: {printable(file.path)}:{listed} ({file.share_text})", "yellow")
        quoted = [at for at in file.missed if at <= len(file.lines)]
        for at in quoted if in_full and len(quoted) <= _MOST_QUOTED else ():
            yield f"    {at} | {printable(file.lines[at - 1])}"
    if not in_full and len(files) > _MOST_LINES:
        yield f"Lines never ran in {counted(len(files) - _MOST_LINES, 'more file')}: -v says which."


def _worst_cases(cases: list[CaseGroup]) -> list[CaseGroup]:
    """Known failures get a matrix only when nothing else is wrong."""
    failing = [case for case in cases if case.outcome.is_failure]
    return failing or [case for case in cases if case.outcome is Outcome.KNOWN_FAILURE]


def _case_lines(results: Results, case: CaseGroup, width: int, paint: Paint) -> Iterator[str]:
    yield paint(printable(case.name), "bold")
    yield from _table_lines(results, _widest_matrix(results, case, width), paint)
    yield from _gist_lines(case, set(Outcome) - {Outcome.PASSED})
    yield from (f"  excused: {printable(place)}" for place in case.excused)
    yield from _remark_lines(case, paint)


def _gist_lines(case: CaseGroup, outcomes: set[Outcome]) -> Iterator[str]:
    """Each distinct gist once, as variants often share one."""
    gists = [[_gist(test)] if test.outcome in outcomes else [] for test in case.tests]
    return (f"  {printable(sentence)}" for sentence in case.attributed(gists))


def _gist(test: TestRecord) -> str:
    if leads_with_reason(test) or not test.smallest:
        return headline(test)
    return "; ".join(filter(None, [verdict_at(test.smallest), pattern_text(test)]))


def _brief_lines(cases: list[CaseGroup], paint: Paint) -> Iterator[str]:
    listed = cases if len(cases) <= _MOST_LINES else list(filter(_needs_attention, cases))
    name_width = max((len(printable(case.name)) for case in listed), default=0)
    for case in listed:
        counts = [_painted(outcome, text, paint) for outcome, text in outcome_counts(case.tests).items()]
        examples = counted(sum(len(test.examples_run) for test in case.tests), "example")
        yield f"{printable(case.name):<{name_width}}  {', '.join(counts)} ({examples})"
        yield from _gist_lines(case, {Outcome.FAILED, Outcome.ERROR, Outcome.SKIPPED})
        yield from _remark_lines(case, paint)
    if len(listed) < len(cases):
        yield f"{counted(len(cases) - len(listed), 'more case')} without news; -v shows them"


def _needs_attention(case: CaseGroup) -> bool:
    skipped = any(test.outcome is Outcome.SKIPPED for test in case.tests)
    return case.outcome.is_failure or skipped or bool(case.remarks)


def _remark_lines(case: CaseGroup, paint: Paint) -> Iterator[str]:
    for remark in case.remarks:
        yield paint(f"  {remark.label}: {printable(remark.sentence)}", "yellow")
        yield from (f"    {label}: {printable(text)}" for label, text in remark.rows.items())


def _widest_matrix(results: Results, case: CaseGroup, width: int) -> Matrix:
    for count in _COLUMN_COUNTS:
        matrix = build_matrix(case.tests, count)
        if all(len(line) <= width for line in _table_lines(results, matrix, lambda text, _: text)):
            break
    return matrix


def _table_lines(results: Results, matrix: Matrix, paint: Paint) -> Iterator[str]:
    labels = [printable(variant_label(row.test)) for row in matrix.rows]
    label_width = max(len(label) for label in (*labels, *matrix.size_names))
    widths = [max((len(str(value)) for value in point), default=1) for point in matrix.columns]
    for axis, name in enumerate(matrix.size_names):
        values = [f"{point[axis]:>{width}}" for point, width in zip(matrix.columns, widths, strict=True)]
        yield "  ".join(["", name.rjust(label_width), *values])
    for label, row in zip(labels, matrix.rows, strict=True):
        cells = _cells(row, widths, paint)
        yield "  ".join(["", label.ljust(label_width), *cells, _result(results, row.test, paint)])


def _cells(row: Row, widths: list[int], paint: Paint) -> Iterator[str]:
    for example, width in zip(row.cells, widths, strict=True):
        mark = mark_of(example)
        yield _painted(mark, _SYMBOLS[mark].rjust(width), paint)


def _painted(state: Mark | Outcome, text: str, paint: Paint) -> str:
    return paint(text, _COLOURS.get(state, "yellow"))


def _result(results: Results, test: TestRecord, paint: Paint) -> str:
    outcome = _painted(test.outcome, test.outcome + (" (new)" if is_new(results, test) else ""), paint)
    return f"{outcome}, {examples_text(test)}" if test.examples else outcome


def _change_lines(changes: Changes, paint: Paint) -> Iterator[str]:
    lists = change_lists(changes)
    yield f"{'Changes' if lists else 'No change'} since the baseline ({baseline_text(changes.baseline)})"
    for title, ids in lists.items():
        yield from (f"  {paint(title, 'bold')}: {printable(test_id)}" for test_id in ids[:_MOST_IDS])
        if len(ids) > _MOST_IDS:
            yield f"  {paint(title, 'bold')}: ... and {len(ids) - _MOST_IDS} more"
