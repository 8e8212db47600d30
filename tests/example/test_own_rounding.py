"""A near miss passes only if the kernel's own rounding, at the output's precision, explains it."""

from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("rounded.cu")
SPEC = """
sizes:
  n: {{min: 1, max: 100000}}
inputs:
  x: float32[n]
outputs:
  z: {output}
launch:
  kernel: {kernel}
  grid: 1
  block: {block}
  args: x, z, n
expect:
  z: {expected}
"""
WAVE = "x * np.sin(np.arange(n) * 10000 ** (-1 / 24))"


def wave(lab, kernel, n, dtype="float32", more=""):
    spec = SPEC.format(kernel=kernel, output=f"{dtype}[n]", block=256, expected=WAVE) + more
    return lab.examine(lab.case(spec, SOURCE), {"n": n})


@pytest.mark.parametrize(
    ("kernel", "n"), [("wave<float>", 4096), ("wave<float>", 20000), ("wave_of_one_product", 20000)]
)
def test_a_large_angle_in_single_precision_passes_with_a_note(lab, kernel, n):
    reply = wave(lab, kernel, n)
    [note] = reply.findings
    assert (reply.verdict, note.noted) == ("pass", True)
    assert "own float32 rounding" in note.message


def test_rounding_may_leave_a_trace_where_the_answer_is_zero(lab):
    spec = SPEC.format(kernel="fused_variance", output="float32[1]", block=1, expected="x.var()")
    replies = [lab.examine(lab.case(spec, SOURCE), {"n": 1}, seed) for seed in range(30)]
    assert all(reply.verdict == "pass" and reply.findings for reply in replies)


def test_a_result_within_the_tolerance_has_no_note(lab):
    assert wave(lab, "wave<float>", 50).findings == ()


@pytest.mark.parametrize(
    ("kernel", "dtype"),
    [
        ("wave<float, 10001>", "float32"),
        ("wave_with_one_slip", "float32"),
        ("wave_of_a_half_factor", "float32"),
        ("wave<double>", "float64"),
    ],
)
def test_rounding_does_not_cover_an_error_beside_it(lab, kernel, dtype):
    assert wave(lab, kernel, 4096, dtype).verdict == "wrong-value"


def test_a_given_tolerance_is_a_promise(lab):
    assert wave(lab, "wave<float>", 4096, more="tolerance: {atol: 1e-5}").verdict == "wrong-value"


@pytest.mark.parametrize(
    ("kernel", "n", "expected"),
    [
        ("dot_in_bfloat16", 4096, "(x * (np.arange(n) % 7)).sum()"),
        ("sum_but_one", 65537, "x.sum()"),
        ("mean_square_in_half", 300, "(x * x).mean()"),
        ("variance_that_cancels", 16, "(x / 100).var()"),
        ("variance_of_a_sample", 4096, "x.var()"),
    ],
)
def test_a_coarser_precision_a_lost_term_or_no_right_digit_is_wrong(lab, kernel, n, expected):
    spec = SPEC.format(kernel=kernel, output="float32[1]", block=1, expected=expected)
    assert lab.examine(lab.case(spec, SOURCE), {"n": n}).verdict == "wrong-value"


def test_a_test_that_fails_at_other_sizes_has_no_note(cpu_lab):
    spec = SPEC.format(kernel="wave<float>", output="float32[n]", block=256, expected=f"{WAVE} + (n > 4000)")
    record = cpu_lab.search(cpu_lab.case(spec.replace("100000", "4100"), SOURCE))
    assert any(finding.noted for example in record.examples for finding in example.findings)
    assert (record.outcome, record.notes) == ("failed", [])
