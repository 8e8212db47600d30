"""Workflow commands that make GitHub Actions show a failure on its line of the `.cu` file."""

import re
from collections.abc import Iterator
from pathlib import Path

from cuda_harness.findings import Location
from cuda_harness.report.record import Results, TestRecord
from cuda_harness.report.summary import is_new, tests_worst_first
from cuda_harness.report.text import culprits, leads_with_reason, render_caution, render_failure, render_test
from cuda_harness.report.words import printable

_LEADING_LOCATION = re.compile(r"([^:\n]+):(\d+)[:\s]")
_MESSAGE_ESCAPES = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_PROPERTY_ESCAPES = {**_MESSAGE_ESCAPES, ":": "%3A", ",": "%2C"}


def render_annotations(results: Results, root: Path, workspace: Path) -> Iterator[str]:
    """Worst first, as GitHub shows only the first ten. The record's paths start at `root`."""
    for test in tests_worst_first(results):
        title = ("New: " if is_new(results, test) else "") + test.name
        for level, location, message in _complaints(test):
            path = root / location.file
            file = path.relative_to(workspace) if path.is_relative_to(workspace) else path
            yield _command(level, {"file": str(file), "line": str(location.line), "title": title}, message)


def _complaints(test: TestRecord) -> Iterator[tuple[str, Location, str]]:
    spec = Location(test.id.partition("::")[0], 1)
    if test.outcome.is_failure and leads_with_reason(test):
        match = _LEADING_LOCATION.match(test.reason or "")
        yield "error", (Location(match[1], int(match[2])) if match else spec), render_test(test)
    for failure in test.unexcused_failures if test.outcome.is_failure else ():
        yield "error", next(iter(culprits(failure)), spec), render_failure(test, failure)
    for caution in test.cautions:
        yield "warning", next(iter(caution.locations), spec), f"caution: {render_caution(caution)}"


def _command(level: str, properties: dict[str, str], message: str) -> str:
    fields = ",".join(f"{key}={_escaped(value, _PROPERTY_ESCAPES)}" for key, value in properties.items())
    return f"::{level} {fields}::{_escaped(message, _MESSAGE_ESCAPES)}"


def _escaped(text: str, escapes: dict[str, str]) -> str:
    return printable(text).translate(str.maketrans(escapes))
