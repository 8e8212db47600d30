"""What the executor tells the recorder.

It rides on pytest's own reports, as JSON: xdist carries those to the controller, but only plain builtins.
"""

from dataclasses import dataclass, field

import msgspec
import pytest

from harness.plugin.names import REPORT_ATTRIBUTE
from harness.report.record import Run, TestRecord


@dataclass(frozen=True)
class Dispatch:
    run: Run | None = None
    unavailable: str | None = None
    """In place of `run`: what this machine lacks."""
    starting: TestRecord | None = None
    """Stands in for the test if its own record never comes."""
    finished: list[TestRecord] = field(default_factory=list)

    def attach_to(self, report: pytest.TestReport) -> None:
        setattr(report, REPORT_ATTRIBUTE, msgspec.json.encode(self).decode())

    @classmethod
    def carried_by(cls, report: pytest.TestReport) -> "Dispatch":
        return msgspec.json.decode(getattr(report, REPORT_ATTRIBUTE, "{}"), type=cls)
