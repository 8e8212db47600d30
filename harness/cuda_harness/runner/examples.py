"""The examples that one test has run."""

from dataclasses import dataclass

from cuda_harness.example.request import Reply
from cuda_harness.findings import Check, Finding, Verdict
from cuda_harness.report.record import ExampleRecord, Observation
from cuda_harness.search import Origin

NEEDED_CHECK = {
    Verdict.MISALIGNED_ACCESS: Check.BOUNDS,
    Verdict.OUT_OF_BOUNDS_WRITE: Check.BOUNDS,
    Verdict.OUT_OF_BOUNDS_READ: Check.BOUNDS,
    Verdict.UNDEFINED_BEHAVIOR: Check.RACES,
    Verdict.BARRIER_DIVERGENCE: Check.BARRIERS,
    Verdict.RACE: Check.RACES,
    Verdict.UNINITIALIZED_READ: Check.UNINITIALIZED,
}


def bug_of(finding: Finding) -> object:
    if finding.verdict is Verdict.INDEX_OVERFLOW:  # Which step of it wraps first changes with the sizes.
        return finding.verdict, finding.known_failure
    return finding.verdict, min(finding.locations, default=None), finding.known_failure


@dataclass(frozen=True, slots=True)
class Example:
    sizes: dict[str, int]
    origin: Origin
    reply: Reply

    @property
    def findings(self) -> list[Finding]:
        """The one that gives the verdict first."""
        return sorted(self.reply.findings, key=lambda finding: finding.precedence)

    @property
    def is_far(self) -> bool:
        return Check.ADDRESSING in self.reply.checks

    @property
    def bug(self) -> object:
        """Equal for examples that show the same bug; None unless it failed."""
        return bug_of(self.findings[0]) if self.reply.verdict.is_failure else None

    def record(self) -> ExampleRecord:
        verdict = self.reply.verdict
        return ExampleRecord(
            sizes=self.sizes,
            verdict=verdict,
            checks=[check for check in Check if check in self.reply.checks],
            origin=self.origin.value,
            findings=[Observation(f.verdict, next(iter(f.locations), None), f.noted) for f in self.findings],
            excused=self.reply.is_excused,
            reason=self.reply.skipped if verdict is Verdict.SKIPPED else None,
        )
