"""What the executor tells the recorder.

It rides on pytest's own reports, as JSON: xdist carries those to the controller, but only plain builtins.
"""

from dataclasses import dataclass, field

import msgspec
import pytest

from cuda_harness.plugin.names import REPORT_ATTRIBUTE
from cuda_harness.report.record import Run, TestRecord
from cuda_harness.report.store import to_json


@dataclass(frozen=True)
class Dispatch:
    run: Run | None = None
    unavailable: str | None = None
    """In place of `run`: what this machine lacks."""
    expected: list[str] = field(default_factory=list)
    """The node ids of all the run's cases, in order."""
    starting: TestRecord | None = None
    """Stands in for the test if its own record never comes."""
    finished: TestRecord | None = None

    def attach_to(self, report: pytest.TestReport) -> None:
        setattr(report, REPORT_ATTRIBUTE, to_json(self).decode())

    @classmethod
    def taken_from(cls, report: pytest.TestReport) -> "Dispatch":
        """pytest keeps every report to the end, and need not keep this with it."""
        return msgspec.json.decode(vars(report).pop(REPORT_ATTRIBUTE, "{}"), type=cls)
