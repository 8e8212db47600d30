"""A failure says nothing rather than something that misleads."""

import pytest

SPEC = """
sizes:
  n: {{min: 1, max: 40}}
inputs:
  x: {x}
outputs:
  z: float32[1]
launch: {{kernel: k, grid: 1, block: 1, args: "x, z, n"}}
expect:
  z: x[:1]
"""
KERNEL = "__global__ void k(const {}* x, float* z, int n) {{ *z = x[0] + (n & (n - 1)); }}"
CAUSE = "the kernel assumes that n is a power of two"


@pytest.mark.parametrize(
    ("x", "data", "cause"),
    [
        ("float32[n]", "mixed signs", CAUSE),
        ("uint8[n]", "", CAUSE),
        ("float32[n] = rng.uniform(1, 2, n)", "", CAUSE),
        ("float32[n] = 1", "", None),
    ],
)
def test_the_kind_of_data_and_the_cause_are_given_only_where_they_hold(cpu_lab, x, data, cause):
    kernel = KERNEL.format("float" if "float" in x else "unsigned char")
    record = cpu_lab.search(cpu_lab.case(SPEC.format(x=x), kernel))
    assert (record.pattern, record.failures[0].data, record.failures[0].cause) == (
        "n & (n - 1) != 0",
        data,
        cause,
    )
