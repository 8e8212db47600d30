"""Default data and tolerances reject each wrong kernel and accept its right twin, whatever the seed."""

from pathlib import Path

import pytest

from cuda_harness.findings import Verdict

SOURCE = Path(__file__).with_name("judged.cu")
SEEDS = range(5)
VECTOR = """
sizes: {{n: [{n}], bad: [0, 1]}}
inputs:
  x: {x}
outputs:
  z: {z}
launch:
  kernel: {kernel}
  grid: 1
  block: 1
  args: x, z, n, bad
expect:
  z: {value}
"""
GEMM = """
sizes: {n: [4096], bad: [0, 1]}
inputs:
  a: float32[4, n]
  b: float32[n, 4]
outputs:
  z: float32[4, 4]
launch:
  kernel: gemm
  grid: 4
  block: 4
  args: a, b, z, n, bad
expect:
  z: a @ b
"""


def vector(kernel, n, value, x="float32[n]", z="float32[1]"):
    return VECTOR.format(kernel=kernel, n=n, value=value, x=x, z=z), n


PAIRS = {
    "an all-zero float16 softmax": vector(
        "softmax", 513, "np.exp(x) / np.exp(x).sum()", "float16[n]", "float16[n]"
    ),
    "a long GEMM that rounds its inputs": (GEMM, 4096),
    "a short GEMM that rounds its inputs": (GEMM, 8),
    "a maximum that starts from 0": vector("maximum", 1000, "x.max()"),
    "a sum that drops its last element": vector("sum", 65537, "x.sum()"),
    "a sum that nearly cancels": vector(
        "sum",
        2000,
        "x.sum()",
        "float32[n] = rng.permutation(np.outer([1, -1], rng.uniform(1, 2, n // 2)).flat)",
    ),
    "an argmax that ignores its tail": vector("argmax", 1025, "x.argmax()", z="int32[1]"),
    "the same, on a fill": vector("argmax", 1025, "x.argmax()", "float32[n] = rng.random(n)", "int32[1]"),
    "a loss near zero": vector("neg_log_share", 2, "-np.log(np.exp(x[-1]) / np.exp(x).sum())"),
    "values at the edge of a bin": vector("quantize", 50_000, "np.rint(x * 1270.3)", z="int32[n]"),
    "bits that are off by one": vector("sort_key", 8, "~float32(x).view(uint32)", z="uint32[n]"),
    "the high bits of a uint32": vector("top_nibble", 8, "x >> 24 & 15", "uint32[n]", "int32[n]"),
    "the high bits of an int64": vector("narrow_copy", 8, "x", "int64[n]", "int64[n]"),
}


@pytest.mark.parametrize("name", PAIRS)
def test_the_wrong_kernel_fails_and_the_right_one_passes(lab, name):
    spec, n = PAIRS[name]
    case = lab.case(spec, SOURCE)
    verdicts = {
        bad: {lab.examine(case, {"n": n, "bad": bad}, seed).verdict for seed in SEEDS} for bad in (0, 1)
    }
    assert verdicts == {0: {Verdict.PASS}, 1: {Verdict.WRONG_VALUE}}


def test_a_tolerance_that_lets_zeros_pass_draws_a_warning(cpu_lab):
    spec, _ = PAIRS["an all-zero float16 softmax"]
    spec = spec.replace("[0, 1]", "[0]")
    assert cpu_lab.search(cpu_lab.case(spec, SOURCE)).warnings == []
    (warning,) = cpu_lab.search(cpu_lab.case(spec + "tolerance: {atol: 1}", SOURCE)).warnings
    assert "an all-zero output would have passed `z`" in warning


def test_an_8_bit_float_may_not_be_off_by_a_factor_of_two(cpu_lab):
    source = "__global__ void store(unsigned char* z, int bits) { *z = bits; }"
    spec = """
        sizes: {bits: [0x3C, 0x40]}
        outputs:
          z: E5M2[1]
        launch: {kernel: store, grid: 1, block: 1, args: "z, bits"}
        expect:
          z: 1
    """
    case = cpu_lab.case(spec, source, "from ml_dtypes import float8_e5m2 as E5M2")
    one, two = (cpu_lab.examine(case, {"bits": bits}).verdict for bits in (0x3C, 0x40))
    assert (one, two) == (Verdict.PASS, Verdict.WRONG_VALUE)
