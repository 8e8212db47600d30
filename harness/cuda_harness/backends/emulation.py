"""The CPU machine as a back end of its own."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from cuda_harness.architectures import number_of
from cuda_harness.backends.cpu import CpuMachine
from cuda_harness.backends.dry import DryMachine
from cuda_harness.backends.limits import Limits, Model
from cuda_harness.backends.protocol import Machine
from cuda_harness.build import Program, UnknownName, assemble_host, compile_cubin, compile_debug
from cuda_harness.build.compiler import needs_pytorch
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
            self._compile(program, program.arch or BASE_ARCH)
        except CaseError as error:
            if program.arch or (arch := self._compile_for_a_newer_gpu(program, error)) is None:
                raise
            self.warnings = [
                f"compiled for sm_{arch}, with __CUDA_ARCH__ {number_of(arch)}0, since it does not build for "
                f"sm_{BASE_ARCH}: {str(error).splitlines()[0]}"
            ]

    @cached_property
    def main(self) -> Machine:
        return CpuMachine(self.compiled)

    @cached_property
    def dry(self) -> Machine:
        return DryMachine(self.compiled)

    def limits(self, kernel: str) -> Limits:
        return self._limits[kernel]

    def bounds_checker(self, screening: bool) -> None:
        return None

    def race_checker(self) -> None:
        return None

    def _compile(self, program: Program, arch: str) -> None:
        with ThreadPoolExecutor() as pool:
            shipped = pool.submit(assemble_host if program.has_host_code else compile_cubin, program, arch)
            self.compiled = compile_debug(program, arch)
            kernels = shipped.result().kernels
        self.model = Model.emulated(arch)
        self._limits = {
            name: Limits.of(self.model).of_kernel(kernels.get(name, kernel))
            for name, kernel in self.compiled.kernels.items()
        }

    def _compile_for_a_newer_gpu(self, program: Program, error: CaseError) -> str | None:
        """Such source is no error: it runs until it meets what needs that GPU."""
        for arch in _NEWER_ARCHS:
            if _may_cure(arch, error, program) and number_of(arch) in toolchain().architectures:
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
    # A try on the off chance would double the minutes that an extension's error takes.
    return program.asks_for(arch) or (arch == _NEWER_ARCHS[0] and not needs_pytorch(program))
