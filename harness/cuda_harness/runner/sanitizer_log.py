"""Reading what compute-sanitizer wrote."""

import re
from collections.abc import Iterator
from pathlib import Path

from cuda_harness.findings import Finding, Location, Verdict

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
