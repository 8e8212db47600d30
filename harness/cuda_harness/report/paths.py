"""Shortens the absolute paths in a record, so that it reads the same on any machine."""

import os
import re
from dataclasses import replace
from pathlib import Path

from cuda_harness.findings import Finding, Location
from cuda_harness.report.record import ExampleRecord, Failure, TestRecord

_LEADING_PATH = re.compile(r"^.+?(?=:\d|: | raised )", re.M)


def anchored_at(folder: Path, test: TestRecord) -> TestRecord:
    """An error names its files from the `folder` where it was raised. This makes them absolute."""

    def absolute(match: re.Match[str]) -> str:
        path = os.path.normpath(folder / match[0])
        return path if os.path.isfile(path) else match[0]  # noqa: PTH113 (`Path` raises if a name is too long.)

    return replace(test, reason=test.reason and _LEADING_PATH.sub(absolute, test.reason))


def relative_to(folder: Path, test: TestRecord) -> TestRecord:
    """Paths outside `folder` stay absolute."""
    return _Shortener(folder).test(test)


class _Shortener:
    def __init__(self, folder: Path) -> None:
        # The compiler resolves links; pytest does not.
        spellings = "|".join(re.escape(f"{path}/") for path in (folder, folder.resolve()))
        self._prefix = re.compile(rf"(?<![\w./-])(?:{spellings})")

    def text(self, text: str) -> str:
        return self._prefix.sub("", text)

    def location(self, location: Location) -> Location:
        return Location(self.text(location.file), location.line)

    def locations(self, locations: tuple[Location, ...]) -> tuple[Location, ...]:
        return tuple(map(self.location, locations))

    def test(self, test: TestRecord) -> TestRecord:
        return replace(
            test,
            examples=[self.example(example) for example in test.examples],
            failures=[self.failure(failure) for failure in test.failures],
            excused=[replace(each, locations=self.locations(each.locations)) for each in test.excused],
            notes=[
                replace(each, message=self.text(each.message), locations=self.locations(each.locations))
                for each in test.notes
            ],
            cautions=[
                replace(each, message=self.text(each.message), locations=self.locations(each.locations))
                for each in test.cautions
            ],
            coverage=test.coverage and {self.text(file): lines for file, lines in test.coverage.items()},
            reason=test.reason and self.text(test.reason),
            not_run=[self.text(sentence) for sentence in test.not_run],
            warnings=[self.text(warning) for warning in test.warnings],
        )

    def example(self, example: ExampleRecord) -> ExampleRecord:
        if not (example.findings or example.reason):
            return example
        findings = [
            replace(finding, location=finding.location and self.location(finding.location))
            for finding in example.findings
        ]
        return replace(example, findings=findings, reason=example.reason and self.text(example.reason))

    def failure(self, failure: Failure) -> Failure:
        return replace(
            failure,
            findings=[self.finding(finding) for finding in failure.findings],
            source_lines={self.text(place): line for place, line in failure.source_lines.items()},
        )

    def finding(self, finding: Finding) -> Finding:
        return replace(
            finding,
            message=self.text(finding.message),
            locations=self.locations(finding.locations),
            details={label: self.text(text) for label, text in finding.details.items()},
        )
