"""Examples that other workers run ahead change nothing but the time."""

import msgspec
import pytest

from cuda_harness.runner.lookahead import Lookahead

SOURCE = """
__global__ void k(const float* x, float* y, int rows, int cols) {
    int i = blockIdx.x * 64 + threadIdx.x;
    if (i < rows * cols) y[i] = x[i];
    if (cols % 97 == 53 && i == 0)
        y[0] = FAULT ? 0 : x[0];
}
"""
SPEC = """
sizes:
  rows: {min: 1, max: 40}
  cols: {min: 1, max: 400}
variants: {FAULT: [0, 1]}
defines: {FAULT: FAULT}
inputs:
  x: float32[rows, cols]
outputs:
  y: float32[rows, cols]
launch: {kernel: k, grid: "cdiv(rows * cols, 64)", block: 64, args: "x, y, rows, cols"}
expect: {y: x}
"""


@pytest.mark.parametrize(("variant", "outcome"), [(0, "passed"), (1, "failed")])
def test_a_test_has_the_same_record_with_any_number_of_workers(lab, monkeypatch, variant, outcome):
    taken, take = [], Lookahead.take
    monkeypatch.setattr(Lookahead, "take", lambda *given: taken.append(take(*given)) or taken[-1])
    case = lab.case(SPEC, SOURCE)
    alone, helped = (msgspec.to_builtins(lab.search(case, variant, workers=n)) for n in (1, 2))
    assert (alone["outcome"], alone | {"seconds": 0}) == (outcome, helped | {"seconds": 0})
    assert variant or any(taken)


def test_a_size_that_kills_its_worker_is_the_same_error_with_any_number_of_them(cpu_lab):
    reference = "import os\ndef fatal(x): return os._exit(3) if x.shape == (2, 300) else x"
    case = cpu_lab.case(SPEC.replace("{y: x}", "{y: fatal(x)}"), SOURCE, reference)
    alone, helped = (cpu_lab.search(case, workers=n) for n in (1, 2))
    assert "exited with status 3" in alone.reason
    assert (alone.reason, alone.examples) == (helped.reason, helped.examples)
