"""A second opinion: examples that passed, replayed under NVIDIA's compute-sanitizer."""

import re
import tempfile
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from cuda_harness.backends.monitor import Phase
from cuda_harness.build.toolchain import find_tool
from cuda_harness.errors import CaseError, Unavailable
from cuda_harness.example.request import DataKind, Request
from cuda_harness.findings import Check, Finding, Location, Verdict
from cuda_harness.runner.case_search import CaseSearch
from cuda_harness.runner.settings import Settings
from cuda_harness.search import Bug, Conclusion, Sizes
from cuda_harness.worker.channel import Start, Test
from cuda_harness.worker.supervisor import Worker, WorkerLost

_COMMON_FLAGS = (
    *("--target-processes", "application-only", "--report-api-errors", "no"),
    *("--show-backtrace", "device", "--strip-paths", "no"),
)
_TOOLS = {
    "memcheck": ("--padding", "256"),
    "racecheck": (),
    "synccheck": (),
    "initcheck": ("--check-api-memory-access", "no"),
}
_MOST_EXAMPLES = 32
_MOST_BYTES = 1 << 20
_PATIENCE = 30
"""Times `--cuda-timeout`: racecheck slows a kernel by thousands."""


def sanitizer_path() -> str:
    if path := find_tool("compute-sanitizer"):
        return path
    raise Unavailable("--cuda-sanitize needs compute-sanitizer, which was not found on PATH or in $CUDA_HOME")


def second_opinion(
    case_search: CaseSearch, conclusion: Conclusion, test: Test, settings: Settings
) -> Conclusion:
    """Amends the examples that it replays. Raises `CaseError` if the sanitizer did not see them through."""
    chosen = _choose(case_search)
    with ThreadPoolExecutor() as pool:
        answers = list(
            pool.map(partial(_consult, case_search, chosen, test, settings), _TOOLS if chosen else ())
        )
    cleared = min((count for count, _ in answers), default=0)
    for sizes in chosen[:cleared]:
        case_search.amend(sizes, Check.SANITIZER, [])
    bugs = list(conclusion.bugs)
    for count, findings in sorted(answers, key=lambda answer: answer[0]):
        if findings:
            sizes = chosen[min(count, len(chosen) - 1)]
            example = case_search.amend(sizes, Check.SANITIZER, findings)
            if example.bug and all(sizes != bug.smallest for bug in bugs):
                bugs.append(Bug(example.bug, example.reply.is_excused, sizes, sizes, None))
    # The pattern was fitted to what our own checks see.
    return replace(conclusion, bugs=bugs, pattern=conclusion.pattern if bugs == conclusion.bugs else None)


def _choose(case_search: CaseSearch) -> list[Sizes]:
    """Spread over the small ones, smallest first."""
    passed = (
        sizes for sizes, example in case_search.examples.items() if example.reply.verdict is Verdict.PASS
    )
    probes = sorted(
        (probe.nbytes, sizes) for sizes in passed if (probe := case_search.case_sizes.probe(sizes))
    )
    small = [sizes for at, (nbytes, sizes) in enumerate(probes) if nbytes <= _MOST_BYTES or not at]
    steps = (step * (len(small) - 1) // (_MOST_EXAMPLES - 1) for step in range(_MOST_EXAMPLES))
    return [small[at] for at in sorted(set(steps))] if small else []


def _consult(
    case_search: CaseSearch, chosen: Sequence[Sizes], test: Test, settings: Settings, tool: str
) -> tuple[int, list[Finding]]:
    """How many examples come before the first that fails, and the findings."""

    @cache
    def findings_in_first(count: int) -> list[Finding]:
        named = [case_search.case_sizes.named(sizes) for sizes in chosen[:count]]
        # initcheck cannot tell whether a read changes the result, which is what the verdict means.
        harmless = {*test.case.allow, Verdict.UNINITIALIZED_READ}
        return [replace(f, noted=f.verdict in harmless) for f in _replay(tool, test, named, settings)]

    def fails(count: int) -> bool:
        return not all(finding.noted for finding in findings_in_first(count))

    if not fails(len(chosen)):
        return len(chosen), findings_in_first(len(chosen))
    # The log does not say which launch a report is about.
    cleared = bisect_left(range(1, len(chosen)), True, key=fails)
    return cleared, findings_in_first(cleared + 1)


def _replay(tool: str, test: Test, examples: Sequence[dict[str, int]], settings: Settings) -> list[Finding]:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        log.touch()
        flags = ("--tool", tool, "--log-file", str(log).replace("%", "%%"), *_COMMON_FLAGS, *_TOOLS[tool])
        timeouts = {Phase.LAUNCH: _PATIENCE * settings.timeout}
        worker = Worker(Start("sanitizer", settings.worker_index), timeouts, (sanitizer_path(), *flags))
        try:
            stopped = _run_all(worker, test, examples)
        finally:
            worker.close(gently=True)
        try:
            findings = read_log(log.read_text("utf-8", errors="replace"), tool)
            if stopped and not findings:
                raise Inconclusive(stopped)
        except Inconclusive as cause:
            raise CaseError(f"compute-sanitizer's {tool} did not check this case: {cause}") from None
        return findings


def _run_all(worker: Worker, test: Test, examples: Sequence[dict[str, int]]) -> str | None:
    """Why it stopped early, if it did. Values are not judged here: nothing is poisoned."""
    for sizes in examples:
        try:
            reply = worker.examine(test, Request(sizes, (DataKind.MIXED,)))
        except (WorkerLost, Unavailable) as loss:
            return f"the worker process {loss}" if isinstance(loss, WorkerLost) else str(loss)
        if reply.skipped or reply.work.cost_a_worker:
            return reply.skipped or reply.findings[-1].message
    return None


_PREFIX = "========="
_SUMMARY = re.compile(r"ERROR SUMMARY: (\d+) error|RACECHECK SUMMARY: (\d+) hazard")
_LOCATION = re.compile(r" in (/.+?):(\d+)")
_THREAD = re.compile(r"by thread (\(.*?\)) in block (\(.*?\))")
_VERDICTS = {
    r"Invalid __\w+__ .*is misaligned": Verdict.MISALIGNED_ACCESS,
    r"Invalid __\w+__ read": Verdict.OUT_OF_BOUNDS_READ,
    r"Invalid __\w+__ (write|atomic)": Verdict.OUT_OF_BOUNDS_WRITE,
    r"Uninitialized __\w+__ memory read": Verdict.UNINITIALIZED_READ,
    r"(Error: |Warning: )?Race reported": Verdict.RACE,
    r"Barrier error detected": Verdict.BARRIER_DIVERGENCE,
}


class Inconclusive(Exception):
    """The log shows neither a clean run nor a fault of the kernel."""


def read_log(text: str, tool: str) -> list[Finding]:
    """One finding for each verdict and place."""
    if not (summary := _SUMMARY.search(text)):
        raise Inconclusive(f"it wrote no summary\n\n{text[:1000]}".strip())
    if not int(summary[1] or summary[2]):
        return []
    findings: dict[object, Finding] = {}
    for report in _reports(text):
        if finding := _finding(report, tool):
            findings.setdefault((finding.verdict, finding.locations), finding)
    if not findings:
        raise Inconclusive(f"it reported something other than a fault of the kernel\n\n{text[:1000]}")
    return list(findings.values())


def _reports(text: str) -> Iterator[str]:
    """A report starts at a line that is not indented."""
    lines = (line.removeprefix(f"{_PREFIX} ") for line in text.splitlines() if line.startswith(f"{_PREFIX} "))
    return iter(re.split(r"\n(?=\S)", "\n".join(lines)))


def _finding(report: str, tool: str) -> Finding | None:
    matches = (verdict for start, verdict in _VERDICTS.items() if re.match(start, report, re.DOTALL))
    if (verdict := next(matches, None)) is None:
        return None
    places = [Location(file, int(line)) for file, line in _LOCATION.findall(report)]
    own = [place for place in places if "/include/" not in place.file and Path(place.file).exists()]
    headline = re.sub(r"^(Error|Warning): | between .*", "", report.splitlines()[0]).strip()
    thread = _THREAD.search(report)
    return Finding(
        verdict,
        f"compute-sanitizer's {tool} says: {headline}",
        tuple((own or places)[: 2 if verdict is Verdict.RACE else 1]),
        {"thread": f"block {thread[2]}, thread {thread[1]}"} if thread else {},
    )
