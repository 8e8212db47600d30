"""The CPU machine as a back end of its own."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from msgspec.structs import replace

from cuda_harness.backends.cpu import CpuMachine
from cuda_harness.backends.protocol import Limits, Machine, threads_with
from cuda_harness.build import Program, UnknownName, compile_cubin, compile_ptx
from cuda_harness.build.diagnostics import NotAssembled
from cuda_harness.build.toolchain import BASE_ARCH, toolchain
from cuda_harness.errors import CaseError

_NEWER_ARCHS = ("90a", "100a", "120a")
"""Each has instructions that the others lack."""


class CpuBackend:
    limits = Limits()
    lost = False

    def build(self, program: Program) -> "CpuBuilds":
        return CpuBuilds(program)


class CpuBuilds:
    def __init__(self, program: Program) -> None:
        self.warnings: Sequence[str] = ()
        try:
            self._compile(program, BASE_ARCH)
        except CaseError as error:
            if (arch := self._compile_for_a_newer_gpu(program, error)) is None:
                raise
            self.warnings = [
                f"compiled for sm_{arch}, with __CUDA_ARCH__ {arch[:-1]}0, since it does not build for "
                f"sm_{BASE_ARCH}: {str(error).splitlines()[0]}"
            ]

    @cached_property
    def main(self) -> Machine:
        return CpuMachine(self.compiled)

    def limits(self, kernel: str) -> Limits:
        facts = self._shipped.kernels[kernel]
        threads, cause = threads_with(facts.registers), f"{facts.registers} registers each"
        if facts.max_threads and facts.max_threads <= threads:
            threads, cause = facts.max_threads, "its __launch_bounds__"
        return replace(
            CpuBackend.limits,
            kernel_threads=threads,
            kernel_threads_cause=cause,
            static_shared=facts.static_shared,
        )

    def bounds_checker(self, optimized: bool) -> None:
        return None

    def race_checker(self) -> None:
        return None

    def _compile(self, program: Program, arch: str) -> None:
        with ThreadPoolExecutor() as pool:
            shipped = pool.submit(compile_cubin, program, arch)
            self.compiled = compile_ptx(program, arch, debug=True)
            self._shipped = shipped.result()

    def _compile_for_a_newer_gpu(self, program: Program, error: CaseError) -> str | None:
        """Such source is no error: it runs until it meets what needs that GPU."""
        for arch in _NEWER_ARCHS:
            if _may_cure(arch, error, program) and int(arch[:-1]) in toolchain().architectures:
                try:
                    self._compile(program, arch)
                except CaseError as next_error:
                    error = next_error
                else:
                    return arch
        return None


def _may_cure(arch: str, error: CaseError, program: Program) -> bool:
    if isinstance(error, UnknownName):
        return False
    if isinstance(error, NotAssembled):
        # These targets also take more static shared memory, which an ordinary build cannot count on.
        return ".target" in str(error) or program.asks_for(arch)
    return arch == _NEWER_ARCHS[0] or program.asks_for(arch)
