"""The one record that every report renders. `results.json` is this, as JSON."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from cuda_harness.findings import Check, Finding, Location, Verdict

VariantValue = bool | int | float | str


class Outcome(StrEnum):
    """Worst first."""

    FAILED = "failed"
    ERROR = "error"
    KNOWN_FAILURE = "known-failure"
    SKIPPED = "skipped"
    PASSED = "passed"

    @property
    def rank(self) -> int:
        return list(Outcome).index(self)

    @property
    def is_failure(self) -> bool:
        return self in (Outcome.FAILED, Outcome.ERROR)


@dataclass(frozen=True, slots=True)
class Observation:
    """A finding in brief."""

    verdict: Verdict
    location: Location | None = None
    noted: bool = False


@dataclass(frozen=True, slots=True)
class ExampleRecord:
    sizes: dict[str, int]
    verdict: Verdict
    checks: list[Check] = field(default_factory=list)
    origin: str = ""
    findings: list[Observation] = field(default_factory=list)
    excused: bool = False
    reason: str | None = None
    """Why it was skipped."""


@dataclass(frozen=True)
class Smallest:
    sizes: dict[str, int]
    verdict: Verdict


@dataclass(frozen=True)
class Failure:
    """One distinct bug, at the smallest sizes found."""

    sizes: dict[str, int]
    verdict: Verdict
    findings: list[Finding]
    """The one that gives the verdict comes first."""
    first_sizes: dict[str, int]
    nearest_pass: dict[str, int] | None
    data: str
    """The kind of data that it failed on."""
    reproduce: str
    source_lines: dict[str, str] = field(default_factory=dict)
    """The text at each finding's `str(location)`."""
    cause: str | None = None
    known_reason: str | None = None
    """The reason of the `known_failures` entry that excuses it."""
    output: str = ""
    """What the example printed."""
    values: str = ""
    """The few that matter, if it turns on them, and what they give."""


@dataclass(frozen=True)
class Caution:
    """A failure on extreme data that the case has not promised to handle."""

    data: str
    """Its name under `extremes`."""
    verdict: Verdict
    sizes: dict[str, int]
    message: str = ""
    values: str = ""
    """The few that matter, and what they give."""
    locations: tuple[Location, ...] = ()
    reproduce: str = ""


@dataclass(frozen=True)
class Excused:
    """A place at which a known failure excused a finding."""

    reason: str
    verdict: Verdict
    locations: tuple[Location, ...]
    buffer: str | None
    examples: int

    def __str__(self) -> str:
        buffer = f" in {self.buffer}" if self.buffer else ""
        lines = f" at {' with '.join(map(str, self.locations))}" if self.locations else ""
        return f"{self.verdict}{buffer}{lines}"


@dataclass(frozen=True)
class Note:
    """A finding that does not fail its test, at the smallest sizes that showed it."""

    verdict: Verdict
    message: str
    sizes: dict[str, int]
    locations: tuple[Location, ...] = ()
    buffer: str | None = None


@dataclass(frozen=True)
class SizeRange:
    min: int
    max: int
    strides: list[int] = field(default_factory=list)
    """The lengths of a block along this size, whose multiples a matrix marks."""


@dataclass(frozen=True)
class FileCoverage:
    """The numbers of a source file's lines that have code."""

    run: list[int] = field(default_factory=list)
    missed: list[int] = field(default_factory=list)


@dataclass
class TestRecord:
    __test__ = False  # Not a class for pytest to collect.

    id: str
    case: str
    variant: dict[str, VariantValue]
    outcome: Outcome
    checks: list[Check] = field(default_factory=list)
    examples: list[ExampleRecord] = field(default_factory=list)
    smallest: Smallest | None = None
    pattern: str | None = None
    failures: list[Failure] = field(default_factory=list)
    """Unexcused ones first."""
    reason: str | None = None
    """The whole text of an error, or why it was skipped, or the known failure that did not show."""
    description: str = ""
    ranges: dict[str, SizeRange] = field(default_factory=dict)
    not_run: list[str] = field(default_factory=list)
    """A sentence for each range of sizes or check that was left out, with the cause."""
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0
    device: str | None = None
    """Where it ran, in a run that spans several kinds of device."""
    excused: list[Excused] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    cautions: list[Caution] = field(default_factory=list)
    coverage: dict[str, FileCoverage] | None = None
    """By file. None where it was not measured."""
    far_examples: list[ExampleRecord] = field(default_factory=list)
    """Sizes beyond the budgets at which the addressing showed no fault. No value was checked there."""

    @property
    def name(self) -> str:
        """The id without its file: "ramp[BLOCK-256]"."""
        return self.id.partition("::")[2] or self.id

    @property
    def examples_run(self) -> list[ExampleRecord]:
        return [example for example in self.examples if example.verdict is not Verdict.SKIPPED]

    @property
    def unexcused_failures(self) -> list[Failure]:
        return [failure for failure in self.failures if failure.known_reason is None]

    @property
    def is_broken(self) -> bool:
        """A test also fails when its known failure has been repaired, but then nothing broke."""
        repaired = self.outcome is Outcome.FAILED and self.reason is not None and not self.unexcused_failures
        return self.outcome.is_failure and not repaired


@dataclass(frozen=True)
class Run:
    backend: str
    device: str
    seed: int
    profile: str | None = None
    driver: str | None = None
    nvcc: str | None = None
    fallback_reason: str | None = None
    """Why `auto` took the CPU."""
    host: str | None = None
    commit: str | None = None
    started: str | None = None
    """ISO 8601, in UTC."""
    seconds: float | None = None
    incomplete: str | None = None
    """Why the run ended before its last test."""
    unfinished: list[str] = field(default_factory=list)
    """The tests that it therefore did not finish."""


@dataclass(frozen=True)
class Changes:
    """Test ids, by what happened to them since the baseline."""

    baseline: Run
    new: list[str]
    fixed: list[str]
    no_longer_run: list[str]
    new_cautions: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Results:
    """One run of pytest-cuda-harness."""

    schema: Literal[1]
    run: Run
    tests: list[TestRecord]
    changes: Changes | None = None
    sources: dict[str, str] = field(default_factory=dict)
    """The text of each file that has lines which never ran."""
