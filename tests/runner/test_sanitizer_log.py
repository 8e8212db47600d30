"""The logs have the form that compute-sanitizer 2025.3 writes."""

import pytest

from cuda_harness.findings import Location, Verdict
from cuda_harness.runner.sanitizer import Inconclusive, read_log

OUT_OF_BOUNDS = """
Invalid __global__ read of size 4 bytes
    at stray_read(const float *, float *, int, int)+0x170 in /src/my kernel.cu:9
    by thread (40,0,0) in block (0,0,0)
    Access to 0x7f02f4a406a4 is out of bounds
    and is 1 bytes after the nearest allocation at 0x7f02f4a40600 of size 164 bytes

ERROR SUMMARY: 1 error"""
RACE = """
Error: Race reported between Write access at shared_race(float *, int)+0x200 in /src/k.cu:16
    and Read access at shared_race(float *, int)+0x220 in /src/k.cu:18 [160 hazards]
"""


def log(text):
    return "".join(f"========= {line}\n" for line in f"COMPUTE-SANITIZER{text}".splitlines())


def test_a_bad_access_has_its_line_and_thread():
    (finding,) = read_log(log(OUT_OF_BOUNDS), "memcheck")
    assert finding.verdict is Verdict.OUT_OF_BOUNDS_READ
    assert finding.locations == (Location("/src/my kernel.cu", 9),)
    assert finding.details == {"thread": "block (0,0,0), thread (40,0,0)"}


def test_a_race_has_both_lines_and_is_reported_once():
    summary = "\nRACECHECK SUMMARY: 2 hazards displayed (2 errors, 0 warnings)"
    (finding,) = read_log(log(2 * RACE + summary), "racecheck")
    assert (finding.verdict, [place.line for place in finding.locations]) == (Verdict.RACE, [16, 18])


def test_only_a_clean_summary_is_a_pass():
    assert read_log(log("\nERROR SUMMARY: 0 errors"), "memcheck") == []


@pytest.mark.parametrize("text", ["", "\nError: Device not supported\nERROR SUMMARY: 1 error"])
def test_a_log_without_a_verdict_on_the_kernel_is_inconclusive(text):
    with pytest.raises(Inconclusive):
        read_log(log(text), "memcheck")
