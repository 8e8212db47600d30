"""The CPU machine as a back end of its own."""

from dataclasses import replace

from harness.backends.cpu import CpuMachine
from harness.backends.limits import Limits
from harness.backends.protocol import Machine
from harness.build import Program, compile_ptx


class CpuBackend:
    limits = Limits()
    lost = False

    def build(self, program: Program) -> "CpuBuilds":
        return CpuBuilds(program)


class CpuBuilds:
    def __init__(self, program: Program) -> None:
        self.compiled = compile_ptx(program, arch="80", debug=True)
        self.main: Machine = CpuMachine(self.compiled)

    def limits(self, kernel: str) -> Limits:
        facts = self.compiled.kernels[kernel]
        return replace(
            CpuBackend.limits,
            kernel_threads=facts.max_threads or CpuBackend.limits.threads,
            kernel_threads_cause="its __launch_bounds__",
            static_shared=sum(facts.shared_arrays),
        )

    def bounds_checker(self, optimized: bool) -> None:
        return None

    def race_checker(self) -> None:
        return None
