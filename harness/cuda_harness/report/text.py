"""What went wrong in one test, as plain text. The other formats take their wording from here."""

from cuda_harness.findings import WITHOUT_THE_DATA, Finding, Location
from cuda_harness.report.record import Caution, Failure, Note, Outcome, Smallest, TestRecord
from cuda_harness.report.words import counted, first_line, printable, sizes_text

_MOST_OUTPUT_LINES = 20
_MOST_OTHER_FINDINGS = 5


def render_test(record: TestRecord) -> str:
    """The first line is `headline(record)`, which pytest repeats in its summary."""
    parts = [render_failure(record, failure) for failure in record.failures]
    if record.reason:
        parts.insert(0 if leads_with_reason(record) else len(parts), record.reason.strip("\n"))
    return printable("\n\n".join(parts) or headline(record))


def headline(test: TestRecord) -> str:
    if test.reason and leads_with_reason(test):
        return first_line(test.reason)
    if test.failures:
        return failure_headline(test.failures[0])
    if test.smallest:
        return verdict_at(test.smallest)
    return f"{test.outcome} after {counted(len(test.examples_run), 'example')}"


def leads_with_reason(test: TestRecord) -> bool:
    """Whether the outcome is explained by `reason` rather than by the first failure."""
    if test.outcome is Outcome.FAILED:
        return not test.unexcused_failures
    return not (test.outcome is Outcome.KNOWN_FAILURE and test.failures)


def failure_headline(failure: Failure) -> str:
    where = verdict_at(failure)
    return f"{where}: {failure.findings[0].message}" if failure.findings else where


def note_line(note: Note) -> str:
    return f"{verdict_at(note)}: {note.message}{_lines_text(note.locations)}"


def caution_line(caution: Caution) -> str:
    parts = filter(None, [verdict_at(caution), caution.values or caution.message])
    return f"on {caution.data} data, {': '.join(parts)}{_lines_text(caution.locations)}"


def caution_rows(caution: Caution) -> dict[str, str]:
    advice = f"extremes: {{{caution.data}: must-pass}}  # or off, if it never gets such data"
    return {"Reproduce": caution.reproduce, "In the spec": advice}


def render_caution(caution: Caution) -> str:
    return "\n".join([caution_line(caution), *map(": ".join, caution_rows(caution).items())])


def _lines_text(locations: tuple[Location, ...]) -> str:
    return f" ({' with '.join(map(str, locations))})" if locations else ""


def verdict_at(failure: Failure | Smallest | Note | Caution) -> str:
    return f"{failure.verdict} at {sizes_text(failure.sizes)}" if failure.sizes else str(failure.verdict)


def pattern_text(test: TestRecord) -> str | None:
    return test.pattern and (
        "fails at every size" if test.pattern == "True" else f"fails where {test.pattern}"
    )


def culprits(failure: Failure) -> tuple[Location, ...]:
    return failure.findings[0].locations if failure.findings else ()


def failure_rows(test: TestRecord, failure: Failure) -> list[tuple[str, str]]:
    """The labelled lines under the source."""
    rows = [
        ("sizes", _how_sizes_were_found(failure)),
        *(failure.findings[0].details.items() if failure.findings else ()),
        ("data", failure.data),
        ("values", failure.values),
        *(("also", text) for text in _other_findings(failure.findings[1:])),
        ("pattern", _pattern_row(test) if failure is test.failures[0] else None),
        ("cause", failure.cause),
        ("known", failure.known_reason),
    ]
    return [(label, text) for label, text in rows if text]


def render_failure(test: TestRecord, failure: Failure) -> str:
    paragraphs = [
        failure_headline(failure),
        "\n".join(_source_text(at, failure.source_lines.get(str(at))) for at in culprits(failure)),
        _rows_text(failure_rows(test, failure)),
        _output_text(failure.output),
        f"Reproduce: {failure.reproduce}",
    ]
    return "\n\n".join(filter(None, paragraphs))


def render_finding(finding: Finding) -> str:
    """On its own, outside any test."""
    lines = (_source_text(location, location.source_line()) for location in finding.locations)
    paragraphs = (
        f"{finding.verdict}: {finding.message}",
        "\n".join(lines),
        _rows_text([*finding.details.items()]),
    )
    return printable("\n\n".join(filter(None, paragraphs)))


def _how_sizes_were_found(failure: Failure) -> str:
    notes = []
    if failure.first_sizes != failure.sizes:
        notes.append(f"shrunk from {sizes_text(failure.first_sizes)}")
    if failure.nearest_pass:
        is_far = failure.findings and WITHOUT_THE_DATA.items() <= failure.findings[0].details.items()
        notes.append(f"{sizes_text(failure.nearest_pass)} {'does not show it' if is_far else 'passed'}")
    return sizes_text(failure.sizes) + (f" ({'; '.join(notes)})" if notes else "")


def _other_findings(findings: list[Finding]) -> list[str]:
    lines = [
        f"{finding.verdict}{' (only noted)' if finding.noted else ''}: {finding.message}"
        + (f" ({finding.locations[0]})" if finding.locations else "")
        for finding in findings
    ]
    return _shortened(lines, _MOST_OTHER_FINDINGS)


def _pattern_row(test: TestRecord) -> str | None:
    pattern = pattern_text(test)
    return pattern and f"{pattern} (agrees with all {counted(len(test.examples_run), 'size')} run)"


def _source_text(location: Location, line: str | None) -> str:
    return f"  {location}" + (f"\n    {location.line} | {line.rstrip()}" if line else "")


def _rows_text(rows: list[tuple[str, str]]) -> str:
    width = max((len(label) for label, _ in rows), default=0)
    next_line = "\n" + " " * (width + 4)
    return "\n".join(f"  {label:<{width}}  {next_line.join(text.splitlines())}" for label, text in rows)


def _output_text(output: str) -> str:
    # The bar keeps a CI runner from taking a printed line for one of its commands.
    lines = [f"    | {line}" for line in _shortened(output.splitlines(), _MOST_OUTPUT_LINES)]
    return "\n".join(["  The example printed:", *lines]) if lines else ""


def _shortened(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most + 1 else [*lines[:most], f"... and {len(lines) - most:,} more"]
