"""`matrix.md`, fit for a pull-request comment or a GitHub step summary."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from cuda_harness.report.changes import baseline_text, change_lists
from cuda_harness.report.markup import bullets, code, code_block, table
from cuda_harness.report.matrix import Mark, Matrix, build_matrix, mark_of
from cuda_harness.report.record import Changes, Outcome, Results, Run, TestRecord
from cuda_harness.report.summary import (
    CaseGroup,
    Remark,
    alerts,
    cases_worst_first,
    examples_text,
    is_new,
    run_facts,
    totals_text,
    variant_label,
)
from cuda_harness.report.text import headline, render_test
from cuda_harness.report.words import counted

T = TypeVar("T")

# GitHub refuses a comment of more than 65,536 characters.
MOST_CHARACTERS = 64_000
_MOST_COLUMNS = 12
_MOST_IDS = 30
_MOST_MESSAGE_CHARACTERS = 6_000
_SYMBOLS = {Mark.FAIL: "❌", Mark.KNOWN: "⚠️", Mark.PASS: "✓", Mark.SKIP: "skip", Mark.NOT_RUN: ""}
_LEGEND = "✓ passed · ❌ failed · ⚠️ known failure · blank: not run. Each column is one of the sizes run."


def render_markdown(results: Results) -> str:
    head = [
        f"# CUDA cases: {totals_text(results)}",
        *(f"> **Warning:** {code(alert)}" for alert in alerts(results)),
        facts_line(results.run),
        *(_change_paragraphs(results.changes) if results.changes else ()),
        _LEGEND,
    ]
    return fit("\n\n".join(head), cases_worst_first(results), partial(_case_section, results), "case")


def fit(text: str, items: Sequence[T], render: Callable[[T], str], noun: str) -> str:
    """Leaves out the last items, which are the least urgent, if GitHub would refuse the whole."""
    for index, section in enumerate(map(render, items)):
        if len(text) + len(section) > MOST_CHARACTERS:
            left_out = counted(len(items) - index, f"more {noun}")
            return f"{text}\n\n**{left_out}** did not fit here: see `index.html`.\n"
        text += section
    return text + "\n"


def facts_line(run: Run) -> str:
    return " · ".join(f"{label} {code(text)}" for label, text in run_facts(run).items())


def outcome_text(results: Results, test: TestRecord) -> str:
    outcome = f"**{test.outcome}**" if test.outcome.is_failure else str(test.outcome)
    return outcome + (" (new)" if is_new(results, test) else "")


def message_block(test: TestRecord) -> str:
    text = render_test(test)
    if len(text) > _MOST_MESSAGE_CHARACTERS:
        text = text[:_MOST_MESSAGE_CHARACTERS] + "\n... (the rest is in index.html)"
    return code_block(text)


def _change_paragraphs(changes: Changes) -> Iterator[str]:
    lists = change_lists(changes)
    yield f"## {'Changes' if lists else 'No change'} since the baseline"
    yield f"Baseline: {code(baseline_text(changes.baseline))}"
    for title, ids in lists.items():
        yield f"**{title} ({len(ids)})**"
        rest = [f"and {len(ids) - _MOST_IDS} more"] if len(ids) > _MOST_IDS else []
        yield bullets([*map(code, ids[:_MOST_IDS]), *rest])


def _case_section(results: Results, case: CaseGroup) -> str:
    paragraphs = [
        f"## {code(case.name)}: {case.outcome}",
        _matrix_table(results, build_matrix(case.tests, _MOST_COLUMNS)),
        *_messages(case),
        bullets(map(_remark_text, case.remarks)),
        _reach(case),
    ]
    return "".join(f"\n\n{paragraph}" for paragraph in paragraphs if paragraph)


def _remark_text(remark: Remark) -> str:
    rows = (f"\n  - {label}: {code(text)}" for label, text in remark.rows.items())
    return f"{remark.label.capitalize()}: {code(remark.sentence)}{''.join(rows)}"


def _matrix_table(results: Results, matrix: Matrix) -> str:
    corner = code(", ".join(matrix.size_names)) if matrix.size_names else ""
    header = [corner, *(", ".join(map(str, point)) for point in matrix.columns), "outcome", "sizes"]
    rows = (
        [
            code(variant_label(row.test)),
            *(_SYMBOLS[mark_of(example)] for example in row.cells),
            outcome_text(results, row.test),
            examples_text(row.test),
        ]
        for row in matrix.rows
    )
    return table(header, rows, centred=range(1, len(matrix.columns) + 1))


def _messages(case: CaseGroup) -> Iterator[str]:
    """The first failing variant in full, since the others mostly repeat it."""
    failing = [test for test in case.tests if test.outcome.is_failure]
    failing.sort(key=lambda test: not test.is_broken)
    if failing:
        yield code(failing[0].id)
        yield message_block(failing[0])
    rest = [test for test in case.tests if test.outcome is not Outcome.PASSED and test not in failing[:1]]
    yield bullets(f"{code(test.name)}: {code(headline(test))}" for test in rest)


def _reach(case: CaseGroup) -> str:
    notes = [f"Checked: {code(sentence)}" for sentence in case.checked]
    notes += [f"Excused: {code(place)}" for place in case.excused]
    notes += [f"Not run: {code(sentence)}" for sentence in case.not_run]
    title = "What was checked, and what was not run" if case.not_run else "What was checked"
    return f"<details><summary>{title}</summary>\n\n{bullets(notes)}\n\n</details>" if notes else ""
