"""While one test compiles, other workers compile those to come."""

import time
from dataclasses import replace

import pytest

from cuda_harness.backends.cpu import native
from cuda_harness.backends.emulation import CpuBackend
from cuda_harness.build import compiler
from cuda_harness.example.geometry import program_for
from cuda_harness.runner.prebuilding import Prebuilder
from cuda_harness.spec import Scope
from cuda_harness.worker.channel import Start, Test
from cuda_harness.worker.supervisor import Worker

SPEC = """
sizes: {n: {min: 1, max: 9}}
require: n > 4
outputs: {z: "int32[1]"}
launch: {kernel: k, grid: 1, block: 1, args: z}
expect: {z: 1}
"""


class WatchedWorker(Worker):
    is_retired = has_run = False

    def submit(self, test, request):
        self.has_run = True
        super().submit(test, request)

    def close(self, gently=False):
        self.is_retired = True
        super().close(gently)


@pytest.fixture
def case(cpu_lab):
    return cpu_lab.case(SPEC, "__global__ void k(int* z) { *z = 1; }")


def test_a_later_test_finds_its_builds_made_though_one_before_it_is_broken(case, monkeypatch):
    worker = WatchedWorker(Start("cpu"), {})
    broken = replace(case, options=("--no-such-flag",))
    prebuilder = Prebuilder([worker], [Test(broken, {}, 0), Test(case, {}, 0)])
    while not worker.is_retired:
        prebuilder.while_compiling(seconds=5)
        time.sleep(0.05)
    monkeypatch.delattr(compiler, "_compile")
    monkeypatch.delattr(native, "_build_program")
    assert "k" in CpuBackend().build(program_for(Scope(case, {}, {}, 0), ["k"])).main.compiled.kernels


def test_nothing_starts_while_builds_come_from_the_cache_nor_for_the_running_test(case):
    worker, test = WatchedWorker(Start("cpu"), {}), Test(case, {}, 0)
    prebuilder = Prebuilder([worker], [test])
    prebuilder.while_compiling(seconds=0.1)
    prebuilder.leave_out(test)
    prebuilder.while_compiling(seconds=5)
    assert (worker.has_run, worker.is_retired) == (False, True)


def test_a_coming_case_that_skips_itself_does_not_skip_the_running_test(cpu_lab):
    spec = SPEC.replace("n > 4", "needs_more(n)").replace("min: 1", "min: needs_more(1)")
    reference = "import pytest\ndef needs_more(n): pytest.skip('a module is missing')"
    worker = WatchedWorker(Start("cpu"), {})
    prebuilder = Prebuilder([worker], [Test(cpu_lab.case(spec, "", reference), {}, 0)])
    try:
        while not worker.is_retired:
            prebuilder.while_compiling(seconds=5)
            time.sleep(0.05)
    except pytest.skip.Exception:
        pytest.fail("its code ran in our process")
    assert worker.has_run
