"""The CPU machine as a back end of its own."""

from contextlib import suppress

from msgspec.structs import replace

from cuda_harness.backends.cpu import CpuMachine
from cuda_harness.backends.limits import Limits
from cuda_harness.backends.protocol import Machine
from cuda_harness.build import Compiled, Program, UnknownName, compile_ptx
from cuda_harness.errors import CaseError


class CpuBackend:
    limits = Limits()
    lost = False

    def build(self, program: Program) -> "CpuBuilds":
        return CpuBuilds(program)


class CpuBuilds:
    def __init__(self, program: Program) -> None:
        self.compiled = _debug_ptx(program)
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


def _debug_ptx(program: Program) -> Compiled:
    """Source that compiles only for Hopper is no error: it runs until it meets what needs Hopper."""
    try:
        return compile_ptx(program, arch="80", debug=True)
    except UnknownName:
        raise
    except CaseError:
        with suppress(CaseError):
            return compile_ptx(program, arch="90a", debug=True)
        raise
