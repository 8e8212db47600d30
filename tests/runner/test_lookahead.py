"""Examples that other workers run ahead change nothing but the time."""

import time
from contextlib import closing

import msgspec
import pytest

from cuda_harness.errors import CaseError
from cuda_harness.example.request import Request
from cuda_harness.runner.lookahead import Job, Lookahead, remarks_in
from cuda_harness.worker.channel import Start, Test
from cuda_harness.worker.supervisor import Worker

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


def test_a_fault_of_the_case_at_sizes_that_were_only_foreseen_is_no_error(cpu_lab):
    def foreseen():
        yield Job(Request({"rows": 2, "cols": 2}), 1)
        raise CaseError("at some size")

    test = Test(case := cpu_lab.case(SPEC, SOURCE), case.variants[0], 0)
    with closing(Worker(Start("cpu"), {})) as helper, closing(Lookahead([helper], test)) as lookahead:
        lookahead.expect(foreseen(), Request({"rows": 1, "cols": 1}))
        while not helper.has_answer():
            time.sleep(0.05)
        lookahead.take(Request({"rows": 3, "cols": 3}), set())
        assert (
            lookahead.take(
                Request({"rows": 2, "cols": 2}), remarks_in(cpu_lab.examine(case, {"rows": 2, "cols": 2}))
            ).verdict
            == "pass"
        )
