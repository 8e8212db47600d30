"""From a test's examples to its outcome and its failures."""

import shlex
from collections.abc import Iterable
from dataclasses import replace

from cuda_harness.backends.coverage import Lines
from cuda_harness.example import schedules
from cuda_harness.example.data import Data
from cuda_harness.example.request import Obstacle
from cuda_harness.findings import Check, Verdict
from cuda_harness.report.record import (
    Caution,
    Failure,
    FileCoverage,
    Note,
    Outcome,
    SizeRange,
    Smallest,
    TestRecord,
)
from cuda_harness.report.words import first_line, sizes_text
from cuda_harness.runner.case_search import CaseSearch
from cuda_harness.runner.causes import likely_cause
from cuda_harness.runner.examples import Example
from cuda_harness.runner.idle_operands import idle_operand_warnings
from cuda_harness.runner.known import Absence, absences, blanket_warnings, excused_places
from cuda_harness.runner.not_run import outside_ranges, untested
from cuda_harness.runner.settings import Settings
from cuda_harness.runner.vacuity import vacuity_warnings
from cuda_harness.search import Bug, Conclusion


def record_examples(record: TestRecord, case_search: CaseSearch) -> None:
    case_sizes = case_search.case_sizes
    record.examples = [example.record() for example in case_search.examples.values()]
    far = (each for sizes, each in case_search.far_examples.items() if sizes not in case_search.examples)
    record.far_examples = [example.record() for example in far if example.reply.verdict is Verdict.PASS]
    record.coverage = _coverage(case_search.worker.lines)
    record.checks = [check for check in Check if any(check in example.checks for example in record.examples)]
    record.ranges = {
        each.name: SizeRange(each.values[0], each.values[-1], case_sizes.block_lengths(each.name))
        for each in case_sizes.axes
    }


def _coverage(lines: Lines) -> dict[str, FileCoverage] | None:
    """A line of only braces is no code that a test could miss."""
    files: dict[str, FileCoverage] = {}
    for at in sorted(lines.with_code):
        file = files.setdefault(at.file, FileCoverage())
        if at in lines.run:
            file.run.append(at.line)
        elif (at.source_line() or "").partition("//")[0].strip("{}(); \t\r"):
            file.missed.append(at.line)
    return files if lines.run else None


def record_failures(
    record: TestRecord, case_search: CaseSearch, conclusion: Conclusion, settings: Settings, reproduce: str
) -> None:
    bugs = sorted(conclusion.bugs, key=lambda bug: case_search.examples[bug.smallest].reply.is_excused)
    if bugs and schedules.is_luck(case_search.examples[bugs[0].smallest].findings[0]):
        conclusion = replace(conclusion, pattern=None)
    record.failures = [_failure(bug, case_search, conclusion, settings, reproduce) for bug in bugs]
    if record.failures:
        record.smallest = Smallest(record.failures[0].sizes, record.failures[0].verdict)
        record.pattern = str(conclusion.pattern) if conclusion.pattern else None
        if record.failures[0].known_reason is None:
            record.outcome = Outcome.FAILED


def record_values(record: TestRecord, case_search: CaseSearch) -> None:
    """Apart from the failures, since it runs kernels, which a test that was cut short must not."""
    for index, sizes in enumerate(case_search.known_sizes(each.sizes for each in record.failures)):
        example = case_search.examples[sizes]
        values = case_search.worker.values_that_matter(example.sizes, example.reply)
        record.failures[index] = replace(record.failures[index], values=values)


def record_cautions(
    record: TestRecord,
    case_search: CaseSearch,
    examples: Iterable[Example],
    settings: Settings,
    reproduce: str,
) -> None:
    for example in examples:
        reply, worst = example.reply, example.findings[0]
        record.cautions.append(
            Caution(
                data=reply.kind.value,
                verdict=reply.verdict,
                sizes=example.sizes,
                message=worst.details.get("worst", worst.message),
                values=case_search.worker.values_that_matter(example.sizes, reply),
                locations=worst.locations,
                reproduce=f"{reproduce} {shlex.join(_flags(example, settings))}",
            )
        )
        if (index := worst.known_failure) is not None and index not in case_search.shown:
            case_search.shown.add(index)
            reason = first_line(case_search.case.known_failures[index].reason)
            record.warnings.append(
                f"the known failure `{reason}` matched only on {reply.kind.phrase}: "
                "make that must-pass under `extremes`, or take the entry out"
            )


def record_outcome(
    record: TestRecord, case_search: CaseSearch, conclusion: Conclusion, settings: Settings
) -> None:
    record.not_run += untested(case_search.case_sizes.axes, case_search.examples.values(), conclusion)
    exact = settings.at is not None
    record.excused = excused_places(case_search.case, case_search.examples.values())
    record.notes = _notes(case_search)
    record.warnings += blanket_warnings(case_search.case, case_search.examples.values())
    record.warnings += vacuity_warnings(case_search, conclusion, exact)
    if not exact and record.outcome is not Outcome.FAILED:
        record.warnings += idle_operand_warnings(case_search)
    record.warnings += outside_ranges(case_search.case_sizes.axes, settings.at or {})
    absent = list(absences(case_search, conclusion, exact))
    if record.outcome is not Outcome.FAILED:
        record.outcome, record.reason = _outcome(record, absent, case_search.examples.values())


def _notes(case_search: CaseSearch) -> list[Note]:
    """Nothing of what the owner knows from `allow` or a failure, nor of a read that changes no result."""
    failed = {example.reply.verdict for example in case_search.examples.values()}
    silent = {*case_search.case.allow, Verdict.UNINITIALIZED_READ, *failed}
    noted = [
        (sizes, example, finding)
        for sizes, example in case_search.examples.items()
        for finding in example.reply.findings
        if finding.noted and finding.verdict not in silent
    ]
    notes: dict[object, Note] = {}
    for _, example, each in sorted(noted, key=lambda item: case_search.order(item[0])):
        note = Note(each.verdict, each.message, example.sizes, each.locations, each.buffer)
        notes.setdefault((each.verdict, frozenset(each.locations), each.buffer), note)
    return list(notes.values())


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
    if refused := next(
        (example for example in examples if example.reply.obstacle is Obstacle.UNSUPPORTED), None
    ):
        return Outcome.SKIPPED, f"at {sizes_text(refused.sizes)}, {refused.reply.skipped}"
    return Outcome.KNOWN_FAILURE if record.failures else Outcome.PASSED, None


def _flags(example: Example, settings: Settings) -> list[str]:
    at = ",".join(f"{name}={value}" for name, value in example.sizes.items())
    return [
        *(["--cuda-at", at] if at else []),
        "--cuda-seed",
        str(example.reply.scenario.seed(settings.seed)),
    ]


def _failure(
    bug: Bug, case_search: CaseSearch, conclusion: Conclusion, settings: Settings, reproduce: str
) -> Failure:
    case_sizes, example = case_search.case_sizes, case_search.examples[bug.smallest]
    findings = example.findings
    flags = _flags(example, settings)
    flags += ["--runxfail"] if example.reply.is_excused else []
    flags += ["--cuda-sanitize"] if Check.SANITIZER in example.reply.checks else []
    seed = example.reply.scenario.seed(settings.seed)
    data = Data(case_sizes.scope(bug.smallest).at(example.sizes, seed), example.reply.kind)
    has_data = data.is_special or (
        findings[0].verdict.rank > Verdict.OUT_OF_BOUNDS_READ.rank and data.is_of_its_kind()
    )
    known = findings[0].known_failure
    return Failure(
        sizes=example.sizes,
        verdict=example.reply.verdict,
        findings=findings,
        first_sizes=case_sizes.named(bug.first),
        nearest_pass=None if bug.nearest_pass is None else case_sizes.named(bug.nearest_pass),
        data=example.reply.kind.value if has_data else "",
        reproduce=f"{reproduce} {shlex.join(flags)}",
        source_lines={
            str(at): line for each in findings for at in each.locations if (line := at.source_line())
        },
        cause=likely_cause(findings[0], data, conclusion.pattern, case_sizes),
        known_reason=None if known is None else case_search.case.known_failures[known].reason,
        output=example.reply.output,
    )
