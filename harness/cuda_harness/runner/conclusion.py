"""From a test's examples to its outcome and its failures."""

import shlex
from collections.abc import Iterable

from cuda_harness.example.data import Data
from cuda_harness.findings import Check, Verdict
from cuda_harness.report.record import Failure, Outcome, SizeRange, Smallest, TestRecord
from cuda_harness.report.words import sizes_text
from cuda_harness.runner.causes import likely_cause
from cuda_harness.runner.coverage import outside_ranges, untested
from cuda_harness.runner.evidence import Example
from cuda_harness.runner.inquiry import Inquiry
from cuda_harness.runner.known import Absence, absences, blanket_warnings, excused_places
from cuda_harness.runner.settings import Settings
from cuda_harness.runner.vacuity import vacuity_warnings
from cuda_harness.search import Bug, Conclusion


def record_examples(record: TestRecord, inquiry: Inquiry) -> None:
    terrain = inquiry.terrain
    record.examples = [example.record() for example in inquiry.examples.values()]
    record.checks = [check for check in Check if any(check in example.checks for example in record.examples)]
    record.ranges = {
        each.name: SizeRange(each.values[0], each.values[-1], terrain.block_lengths(each.name))
        for each in terrain.dimensions
    }


def record_failures(
    record: TestRecord, inquiry: Inquiry, conclusion: Conclusion, settings: Settings, reproduce: str
) -> None:
    bugs = sorted(conclusion.bugs, key=lambda bug: inquiry.examples[bug.smallest].reply.is_excused)
    record.failures = [_failure(bug, inquiry, conclusion, settings, reproduce) for bug in bugs]
    if record.failures:
        record.smallest = Smallest(record.failures[0].sizes, record.failures[0].verdict)
        record.pattern = conclusion.pattern
        if record.failures[0].known_reason is None:
            record.outcome = Outcome.FAILED


def record_outcome(record: TestRecord, inquiry: Inquiry, conclusion: Conclusion, settings: Settings) -> None:
    record.not_run += untested(inquiry.terrain.dimensions, inquiry.examples.values(), conclusion)
    exact = settings.at is not None
    record.excused = excused_places(inquiry.case, inquiry.examples.values())
    record.warnings += blanket_warnings(inquiry.case, inquiry.examples.values())
    record.warnings += vacuity_warnings(inquiry, conclusion, exact)
    record.warnings += outside_ranges(inquiry.terrain.dimensions, settings.at or {})
    absent = list(absences(inquiry, conclusion, exact))
    if record.outcome is not Outcome.FAILED:
        record.outcome, record.reason = _outcome(record, absent, inquiry.examples.values())


def conclusion_so_far(inquiry: Inquiry) -> Conclusion:
    """For a search that was cut short."""
    found: dict[object, list[tuple[int, ...]]] = {}
    for sizes, example in inquiry.examples.items():
        if example.bug:
            found.setdefault(example.bug, []).append(sizes)
    bugs = [Bug(key, False, sizes[0], min(sizes), None) for key, sizes in found.items()]
    return Conclusion(bugs, None, {})


def _outcome(
    record: TestRecord, absent: list[Absence], examples: Iterable[Example]
) -> tuple[Outcome, str | None]:
    if not record.examples_run:
        reasons = [example.reason for example in record.examples] + record.not_run
        return Outcome.SKIPPED, f"no example ran: {reasons[0]}" if reasons else "no example ran"
    if unexplained := [absence for absence in absent if absence.excuse is None]:
        return Outcome.FAILED, str(unexplained[0])
    if absent:
        return Outcome.SKIPPED, str(absent[0])
    if refused := next((example for example in examples if example.reply.unsupported), None):
        return Outcome.SKIPPED, f"at {sizes_text(refused.sizes)}, {refused.reply.skipped}"
    return Outcome.KNOWN_FAILURE if record.failures else Outcome.PASSED, None


def _failure(
    bug: Bug, inquiry: Inquiry, conclusion: Conclusion, settings: Settings, reproduce: str
) -> Failure:
    terrain, example = inquiry.terrain, inquiry.examples[bug.smallest]
    findings = example.findings
    at = ",".join(f"{name}={value}" for name, value in example.sizes.items())
    flags = [*(["--cuda-at", at] if at else []), "--cuda-seed", str(settings.seed)]
    flags += ["--runxfail"] if example.reply.is_excused else []
    flags += ["--cuda-sanitize"] if Check.SANITIZER in example.reply.checks else []
    data = Data(terrain.scope(bug.smallest), example.reply.kind)
    has_data = findings[0].verdict.rank > Verdict.OUT_OF_BOUNDS_READ.rank and data.is_of_its_kind()
    known = findings[0].known_failure
    return Failure(
        sizes=example.sizes,
        verdict=example.reply.verdict,
        findings=findings,
        first_sizes=terrain.named(bug.first),
        nearest_pass=None if bug.nearest_pass is None else terrain.named(bug.nearest_pass),
        data=example.reply.kind.value if has_data else "",
        reproduce=f"{reproduce} {shlex.join(flags)}",
        source_lines={
            str(at): line for each in findings for at in each.locations if (line := at.source_line())
        },
        cause=likely_cause(findings[0], data, conclusion.pattern, terrain),
        known_reason=None if known is None else inquiry.case.known_failures[known].reason,
        output=example.reply.output,
    )
