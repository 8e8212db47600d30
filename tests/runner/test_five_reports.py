"""The faults in `cases/` shrink to the same sizes on both back ends."""

from pathlib import Path

import pytest

from cuda_harness.report.record import Outcome
from cuda_harness.spec import load_case

CASES = Path(__file__).parents[2] / "cases"
READ, WRITE, UNWRITTEN = "out-of-bounds-read", "out-of-bounds-write", "unwritten-output"
SMALLEST = {
    ("add_one", 0): [(WRITE, 1)],
    ("banded_matvec", 0): [(WRITE, 1)],
    ("banded_matvec", 1): [(READ, 1)],
    ("column_major_matmul", 0): [(WRITE, 1, 1, 1)],
    ("polynomial_matmul", 0): [("invalid-launch", 1, 1), (UNWRITTEN, 17, 1), (WRITE, 16, 2)],
    ("square_matmul", 0): [(WRITE, 1), (READ, 2), (UNWRITTEN, 4)],
}
SMALLEST |= {(f"{name}_call", 0): SMALLEST[name, 0] for name in ("polynomial_matmul", "square_matmul")}


@pytest.mark.long
@pytest.mark.parametrize(("name", "variant"), SMALLEST)
def test_each_fault_is_found_at_its_smallest_sizes(lab, name, variant):
    record = lab.search(load_case(CASES / name / "case.yaml"), variant)
    assert record.outcome is Outcome.KNOWN_FAILURE
    assert [(each.verdict, *each.sizes.values()) for each in record.failures] == SMALLEST[name, variant]


def test_hypothesis_alone_finds_and_shrinks_a_fault_off_the_boundaries(lab):
    source = """
        __global__ void ones(float* z, int n) {
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n + (n % 256 > 70 && n % 256 < 110)) z[i] = 1;
        }
    """
    spec = """
        sizes: {n: {min: 1, max: 100_000}}
        outputs:
          z: float32[n]
        launch:
          kernel: ones
          block: 256
          grid: cdiv(n, 256)
          args: z, n
        expect:
          z: 1
    """
    record = lab.search(lab.case(spec, source), sweep=False)
    assert record.smallest.sizes == {"n": 71}
    assert next(each.origin for each in record.examples if each.verdict.is_failure) == "hypothesis"
    assert "sweep" not in {each.origin for each in record.examples}
