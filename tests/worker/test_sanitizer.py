from pathlib import Path

import pytest

from cuda_harness.findings import Check, Verdict
from cuda_harness.report.record import Outcome
from tests.lab import line_of

pytestmark = [pytest.mark.gpu, pytest.mark.hardware]
SOURCE = Path(__file__).with_name("sanitized.cu")
SPEC = """
sizes: {{n: [1, 33, 40, 41, 64]}}
inputs:
  x: float32[n]
outputs:
  z: float32[n]
launch:
  kernel: {kernel}
  grid: 1
  block: n
  args: x, z, n, {bad}
expect:
  z: np.arange(n)
"""
BUGS = {"stray_read": Verdict.OUT_OF_BOUNDS_READ, "shared_race": Verdict.RACE}


@pytest.mark.parametrize("kernel", BUGS)
def test_it_finds_what_our_checks_cannot_reach(gpu_lab, kernel):
    case = gpu_lab.case(SPEC.format(kernel=kernel, bad=1), SOURCE)
    alone = gpu_lab.search(case)
    assert alone.outcome is Outcome.PASSED
    assert not {Check.BOUNDS, Check.RACES} & set(alone.checks)
    assert any("tex" in line for line in alone.not_run)

    record = gpu_lab.search(case, sanitize=True)
    assert record.outcome is Outcome.FAILED, record.reason
    (failure,) = record.failures
    assert (failure.verdict, failure.sizes) == (BUGS[kernel], {"n": 41})
    assert line_of(SOURCE, f"// {kernel}") in [place.line for place in failure.findings[0].locations]
    assert "--cuda-sanitize" in failure.reproduce


@pytest.mark.parametrize("kernel", BUGS)
def test_it_clears_the_innocent_twin(gpu_lab, kernel):
    record = gpu_lab.search(gpu_lab.case(SPEC.format(kernel=kernel, bad=0), SOURCE), sanitize=True)
    assert record.outcome is Outcome.PASSED, record
    assert all(Check.SANITIZER in example.checks for example in record.examples)


def test_a_sanitizer_that_does_not_run_the_kernel_is_an_error(gpu_lab, tmp_path, monkeypatch):
    broken = tmp_path / "compute-sanitizer"
    broken.write_text("#!/bin/sh\nexit 0\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    record = gpu_lab.search(gpu_lab.case(SPEC.format(kernel="stray_read", bad=0), SOURCE), sanitize=True)
    assert record.outcome is Outcome.ERROR
    assert "did not check this case" in record.reason
    assert Check.SANITIZER not in record.checks
