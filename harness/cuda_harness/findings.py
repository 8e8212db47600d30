"""The vocabulary that every layer shares: verdicts, checks and findings."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path


class Verdict(StrEnum):
    """In order of precedence: an example's verdict is the first that applies."""

    INVALID_LAUNCH = "invalid-launch"
    INDEX_OVERFLOW = "index-overflow"
    MISALIGNED_ACCESS = "misaligned-access"
    OUT_OF_BOUNDS_WRITE = "out-of-bounds-write"
    OUT_OF_BOUNDS_READ = "out-of-bounds-read"
    DEVICE_ASSERT = "device-assert"
    CRASH = "crash"
    UNDEFINED_BEHAVIOR = "undefined-behavior"
    BARRIER_DIVERGENCE = "barrier-divergence"
    TIMEOUT = "timeout"
    RACE = "race"
    UNINITIALIZED_READ = "uninitialized-read"
    HOST_ERROR = "host-error"
    INPUT_MODIFIED = "input-modified"
    UNWRITTEN_OUTPUT = "unwritten-output"
    WRONG_VALUE = "wrong-value"
    PASS = "pass"
    SKIPPED = "skipped"

    @property
    def rank(self) -> int:
        return _RANKS[self]

    @property
    def is_failure(self) -> bool:
        return self not in _NO_FAILURE

    @property
    def is_about_values(self) -> bool:
        """It is seen in the buffers afterwards, so it has no source line."""
        return self in (Verdict.INPUT_MODIFIED, Verdict.UNWRITTEN_OUTPUT, Verdict.WRONG_VALUE)


_RANKS = {verdict: rank for rank, verdict in enumerate(Verdict)}
_NO_FAILURE = {Verdict.PASS, Verdict.SKIPPED}
OF_ADDRESSING = {
    Verdict.INDEX_OVERFLOW,
    Verdict.MISALIGNED_ACCESS,
    Verdict.OUT_OF_BOUNDS_WRITE,
    Verdict.OUT_OF_BOUNDS_READ,
}
"""All that a far example can show. Any other might be the work of the blocks or the data that it lacks."""
WRAPS_AT = (2**31, 2**32)


class Check(StrEnum):
    LAUNCH = "launch"
    VALUES = "values"
    BOUNDS = "bounds"
    BOUNDS_OPTIMIZED = "bounds-optimized"
    """Only in stored results."""
    GUARD_BANDS = "guard-bands"
    RACES = "races"
    BARRIERS = "barriers"
    UNINITIALIZED = "uninitialized"
    SCHEDULES = "schedules"
    SANITIZER = "sanitizer"
    ADDRESSING = "addressing"
    """Of some blocks, without the data: all that a far example gets."""


@dataclass(frozen=True, order=True)
class Location:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def source_line(self) -> str | None:
        try:
            return Path(self.file).read_text("utf-8-sig", errors="replace").split("\n")[self.line - 1]
        except (OSError, IndexError):  # A `#line` directive can name any place.
            return None


@dataclass(frozen=True)
class ErrorMap:
    """Where in an output the bad elements lie, coarse enough to store.

    The output is seen as `shape`: rows by its last axis. `cells` has a string for each row of cells and a
    digit for each cell: 0 for no bad element, 9 for all, 1 to 8 for a share in between.
    """

    label: str
    shape: tuple[int, int]
    cell_shape: tuple[int, int]
    cells: tuple[str, ...]


IN_A_LOCAL = {"memory": "local"}
WITHOUT_THE_DATA = {"checked": "only the addressing of a few blocks, without the data"}


@dataclass(frozen=True)
class Finding:
    """One thing observed in one example."""

    verdict: Verdict
    message: str
    """One line, without the verdict: "ramp wrote z[257], but z is float32[257] (indices 0..256)"."""
    locations: tuple[Location, ...] = ()
    """The user's source lines, the culprit first. A race has two."""
    details: dict[str, str] = field(default_factory=dict)
    """Rows shown under the source line, by label: "launch", "thread", "repeats"..."""
    buffer: str | None = None
    error_map: ErrorMap | None = None
    noted: bool = False
    """Recorded without failing the example: in `allow`, or a read that cannot change the result."""
    known_failure: int | None = None
    """The entry of `known_failures` that excuses it, counted from 0."""

    @property
    def fails(self) -> bool:
        """Whether it fails its test."""
        return not self.noted and self.known_failure is None

    @property
    def is_in_a_local(self) -> bool:
        """Only the CPU back end sees where one local variable ends and the next begins."""
        return IN_A_LOCAL.items() <= self.details.items()

    @property
    def is_between_streams(self) -> bool:
        """Or between a stream and the host."""
        return self.verdict is Verdict.RACE and "stream" in self.details

    @property
    def precedence(self) -> tuple[bool, bool, int]:
        """The least gives an example its verdict."""
        return self.noted, self.known_failure is not None, self.verdict.rank


def spoils_values(findings: Iterable[Finding]) -> bool:
    """After a skipped access or an aborted launch, wrong values would only be an echo."""
    return any(not finding.noted and finding.verdict.rank < Verdict.RACE.rank for finding in findings)
