"""The kernels that are measured, and one example of each made ready to launch."""

import atexit
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from msgspec.structs import replace

from cuda_harness.backends.gpu import Gpu
from cuda_harness.backends.monitor import Monitor, Phase
from cuda_harness.backends.protocol import Backend, Builds, Machine
from cuda_harness.example.data import Data
from cuda_harness.example.execution import Build, Executions
from cuda_harness.example.launches import LaunchList
from cuda_harness.example.request import DataKind
from cuda_harness.spec import Case, Scope, load_case
from cuda_harness.worker.channel import Test

ROOT = Path(__file__).parents[1]
SAXPY = "cases/saxpy"
MATMUL = "benchmarks/cases/tiled_matmul"
LARGE = {
    SAXPY: {"n": 2**25},
    "benchmarks/cases/stencil": {"n": 4096},
    MATMUL: {"n": 1024},
    "cases/shuffle_reduction": {"n": 2**25},
    "benchmarks/cases/gather": {"n": 2**24},
    "cases/cub_scan": {"rows": 1024, "cols": 16384},
}


@cache
def device() -> Gpu:
    opened = Gpu()
    atexit.register(opened.context.pop)
    return opened


def last_variant(folder: str) -> Test:
    case = load_case(ROOT / folder / "case.yaml")
    return Test(case, case.variants[-1], seed=0)


@dataclass
class Workload:
    folder: str
    sizes: dict[str, int]
    backend: Backend
    options: tuple[str, ...] = ()

    @property
    def case(self) -> Case:
        return self._data.scope.case

    @cached_property
    def builds(self) -> Builds:
        program = LaunchList(self._data).program
        return self.backend.build(replace(program, options=program.options + self.options))

    def run(self, machine: Machine, monitor: Monitor | None = None) -> None:
        """One execution, which must find nothing."""
        executions = Executions(lambda _: self.builds, None, monitor or Monitor())
        findings = executions.run(LaunchList(self._data), Build(Phase.LAUNCH, lambda _: machine)).findings
        assert not findings, findings

    @cached_property
    def _data(self) -> Data:
        test = last_variant(self.folder)
        return Data(Scope(test.case, test.variant, self.sizes, test.seed), DataKind.MIXED)
