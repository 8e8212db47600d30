"""A slow reference shortens the search, and the report says so."""

from cuda_harness.example.request import Reply, Work
from cuda_harness.runner import overtime
from cuda_harness.runner.overtime import Overtime
from cuda_harness.search import Budget

SECOND = 10**9
REFERENCE = """
import time

def slowly(x):
    until = time.thread_time() + 0.03
    while time.thread_time() < until:
        pass
    return x + 1
"""


def charges(seconds, work, deadline=None):
    account = Overtime(Budget(1, 1, 1, 1, 1, deadline))
    replies = (Reply(work=Work(timed=each * SECOND)) for each in seconds)
    return [round(account.to_charge(each, work) / SECOND) for each in replies], account


def test_a_busy_machine_one_slow_start_and_a_search_with_a_deadline_are_not_charged():
    for charged, account in (charges([3] * 99, SECOND), charges([60, 0], 1), charges([3] * 99, 1, 60)):
        assert (set(charged), account.not_run()) == ({0}, [])


def test_time_is_charged_once_many_seconds_are_lost():
    charged, account = charges([4] * 4, work=0)
    assert charged == [0, 0, 2, 4]
    assert "is slow" in account.not_run()[0]


def test_a_slow_reference_gets_fewer_examples_but_the_top_of_its_range(cpu_lab, monkeypatch):
    monkeypatch.setattr(overtime, "_FREE_NANOSECONDS", SECOND // 10)
    spec = """
        sizes: {n: {min: 1, max: 2000}}
        inputs: {x: "int32[n] = np.arange(n)"}
        outputs: {y: "int32[n]"}
        launch: {kernel: k, block: 64, grid: "cdiv(n, 64)", args: "x, y, n"}
        expect: {y: slowly(x)}
    """
    source = """
        __global__ void k(const int* x, int* y, int n) {
            if (int i = 64 * blockIdx.x + threadIdx.x; i < n) y[i] = x[i] + 1;
        }
    """
    record = cpu_lab.search(cpu_lab.case(spec, source, REFERENCE))
    sizes = {each.sizes["n"] for each in record.examples}
    assert (record.outcome, max(sizes)) == ("passed", 2000)
    assert len(sizes) < 200
    assert any("the reference or the kernel is slow" in each for each in record.not_run)
