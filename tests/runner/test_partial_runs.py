"""What one example could not do, or was excused, must not hide what another would show."""

from pathlib import Path

import pytest

from cuda_harness.findings import Verdict
from cuda_harness.report.record import Outcome

SOURCE = Path(__file__).with_name("partial.cu")
SPEC = """
sizes:
  n: {{min: 1, max: 300}}
variants:
  V: [1, 2]
inputs:
  x: float32[n]
outputs:
  z: float32[n]
launch:
  kernel: copy
  grid: 1
  block: 1
  args: x, z, n, {allocates}, {asserts}, {overruns}, {wrong}
expect:
  z: x
{more}
"""


def search(lab, more="", allocates=0, asserts=0, overruns=0, wrong=0, **settings):
    spec = SPEC.format(more=more, allocates=allocates, asserts=asserts, overruns=overruns, wrong=wrong)
    return lab.search(lab.case(spec, SOURCE), **settings)


@pytest.mark.parametrize("obstacle", [{"allocates": "n == 3"}, {"asserts": "n == 3"}])
def test_the_search_goes_on_past_a_size_that_cannot_run(cpu_lab, obstacle):
    record = search(cpu_lab, "allow: [device-assert]", overruns="n > 256", **obstacle)
    assert (record.outcome, record.smallest.sizes) == (Outcome.FAILED, {"n": 257})


def test_a_kernel_that_cannot_run_at_some_sizes_is_skipped_and_not_passed(cpu_lab):
    record = search(cpu_lab, allocates="n > 128")
    assert record.outcome is Outcome.SKIPPED
    assert "malloc" in record.reason


def test_a_known_wrong_value_does_not_hide_a_fault_in_other_data(cpu_lab):
    known = "known_failures: [{reason: on record, verdict: wrong-value}]"
    record = search(cpu_lab, known, wrong=1, overruns="x[-1].item() > 5")
    assert (record.outcome, record.smallest.verdict) == (Outcome.FAILED, Verdict.OUT_OF_BOUNDS_WRITE)


@pytest.mark.parametrize(
    ("when", "outcome"),
    [
        ("V == 2", Outcome.PASSED),
        ("V == 2 and n > 5", Outcome.PASSED),
        ("n % V != 0", Outcome.PASSED),
        ("V == 512", Outcome.FAILED),
        ("V == 1 and n == 77777", Outcome.FAILED),
    ],
)
def test_an_entry_is_dismissed_only_if_it_is_meant_for_another_variant(cpu_lab, when, outcome):
    known = f"known_failures: [{{reason: on record, verdict: wrong-value, when: {when}}}]"
    assert search(cpu_lab, known).outcome is outcome


def test_chosen_sizes_outside_the_ranges_run_with_a_warning(cpu_lab):
    record = search(cpu_lab, at={"n": 301})
    assert (record.outcome, record.warnings) == (
        Outcome.PASSED,
        ["n=301 of --cuda-at is not among the case's own sizes"],
    )
