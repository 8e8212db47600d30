"""Checks that check nothing earn a warning, and their twins do not."""

from textwrap import dedent

import pytest

from cuda_harness.spec import load_case

# Each case passes: the kernel writes what `expect` says, which it is given in `answer`.
SPEC = """
source: {source}
sizes:
  n: {sizes}
inputs:
  x: {x}
  answer: {out}[n] = np.asarray({answer}).astype({out})
outputs:
  z: {out}[n]
launch:
  - {{kernel: copy, block: 64, grid: 1, args: "answer, z, answer.nbytes"}}
  - {{kernel: copy, block: 1, grid: 1, args: "answer, z, 0", when: "{when}"}}
expect:
  z: {expect}
{more}
"""
KERNEL = """
__global__ void copy(const char* from, char* to, int count) {
    for (int i = threadIdx.x; i < count; i += 64) to[i] = from[i];
}
"""
LARGE = "[n] = rng.integers(2**19, 2**20, n)"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("vacuity") / "copy.cu"
    path.write_text(KERNEL)
    return path


@pytest.fixture
def warnings(tmp_path, source, runners):
    def run(answer="x", expect=None, **keys):
        keys = {"x": "float32[n]", "out": "float32", "sizes": [5, 9], "when": True, "more": ""} | keys
        spec = SPEC.format(source=source, answer=answer, expect=expect or answer, **keys)
        (tmp_path / "case.yaml").write_text(spec)
        case = load_case(tmp_path / "case.yaml")
        record = runners.with_settings(backend="cpu").run(case, case.variants[0], "copy", reproduce="pytest")
        assert record.outcome == "passed", record
        return record.warnings

    return run


@pytest.mark.parametrize(
    ("when", "more"), [("n > 9", ""), ("x[0] > 100", ""), ("V == 3", "variants: {V: [1, 2]}")]
)
def test_a_launch_that_never_happens(warnings, when, more):
    (warning,) = warnings(when=when, more=more)
    assert warning.startswith(f"copy was never launched, as `when: {when}` held in no example")


@pytest.mark.parametrize(
    ("when", "more"), [("n > 8", ""), ("x[-1] > 5", ""), ("V == 2", "variants: {V: [1, 2]}")]
)
def test_a_launch_for_some_sizes_data_or_variants(warnings, when, more):
    assert warnings(when=when, more=more) == []


@pytest.mark.parametrize(
    ("x", "out", "answer"),
    [
        ("int32" + LARGE, "int64", "x * x"),
        ("uint32" + LARGE, "uint64", "x * x"),
        ("uint32" + LARGE, "uint64", "x * x % 998244353"),
        ("int32" + LARGE, "int64", "x * 10**9"),
        ("int32" + LARGE, "float32", "x * x / 2"),
        ("int32" + LARGE, "int32", "x * x % 1000003"),
        ("int64" + LARGE, "int64", "x**4 % 1000003"),
        ("int32" + LARGE, "int64", "np.full(n, x @ x)"),
    ],
)
def test_a_reference_that_overflows(warnings, x, out, answer):
    (warning,) = warnings(answer, x=x, out=out)
    assert f"overflows {x.partition('[')[0]}" in warning and "x.astype(" in warning


@pytest.mark.parametrize(
    ("x", "out", "answer"),
    [
        ("int32", "int64", "x.astype(int64) * x"),
        ("int32", "int64", "x.astype(int32) * x.astype(int32)"),
        ("uint32", "uint32", "(x * uint32(2654435761)) >> 7"),
        ("uint32", "int64", "x * uint32(2654435761)"),
        ("int64", "int64", "x**5"),
        ("uint32", "int64", "(x * uint32(2654435761)) >> 7"),
        ("int32", "uint32", "x.astype(uint32) * uint32(2654435761) >> 7"),
        ("int32", "int32", "np.full(n, np.iinfo(x.dtype).max)"),
        ("int32", "int32", "np.full(n, (~x).view(uint8).sum())"),
    ],
)
def test_a_reference_that_is_wide_or_means_to_wrap(warnings, x, out, answer):
    assert warnings(answer, x=x + LARGE, out=out) == []


def test_a_reference_that_overflows_in_the_fields_of_records(warnings, tmp_path):
    (tmp_path / "reference.py").write_text("import numpy as np\nBox = np.dtype('i4, i4')")
    x = "Box[n] = rng.integers(2**19, 2**20, 2 * n).astype(int32).view(Box)"
    (warning,) = warnings("x['f0'] * x['f1']", x=x, out="int64")
    assert "overflows int32" in warning


def test_a_reference_that_ends_only_because_integers_wrap(warnings, tmp_path):
    loop = "def count_bits(x):\n    return (x != 0) + count_bits(x & (x - 1)) if x.any() else 0 * x"
    (tmp_path / "reference.py").write_text(loop)
    assert warnings("count_bits(x)", x="int64[n]", out="int64") == []


def test_an_atol_that_swallows_an_update_at_a_large_product_of_sizes(lab, source):
    spec = """
    sizes: {r: [1, 150], c: [1, 150]}
    inputs: {x: "float32[r, c]", answer: "float32[r, c] = 1 + x / (r * c)"}
    outputs: {z: "float32[r, c] = 1"}
    launch: {kernel: copy, block: 64, grid: 1, args: "answer, z, answer.nbytes"}
    expect: {z: {value: answer, atol: 1e-3}}
    """
    (warning,) = lab.search(lab.case(dedent(spec), source)).warnings
    assert "an unchanged output would have passed `z` wherever r * c > 150" in warning


def test_an_atol_that_swallows_the_values_at_large_sizes(warnings):
    sizes = [5, 50, 20000]
    (warning,) = warnings("x / n", sizes=sizes, more="tolerance: {atol: 1e-3}")
    assert "an all-zero output would have passed `z` wherever n > 50" in warning
    assert warnings("x / n", sizes=sizes, more="tolerance: {atol: 1e-3 / n}") == []
    assert warnings("x * (n < 100)", sizes=sizes, more="tolerance: {atol: 1e-3}") == []


def test_a_tolerance_for_the_whole_case_that_loosens_integers(warnings):
    keys = {"answer": "50 * np.arange(n)", "out": "int32"}
    (warning,) = warnings(**keys, more="tolerance: {rtol: 1e-2}")
    assert warning.startswith("the case's `tolerance` lets the integers of `z` be wrong")
    assert warnings(**keys, more="tolerance: {rtol: 1e-5, atol: 1e-3}") == []
    assert warnings(**keys, expect="{value: 50 * np.arange(n), rtol: 1e-2}") == []
