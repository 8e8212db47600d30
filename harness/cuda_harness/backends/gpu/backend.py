"""A program's builds for a GPU, made side by side."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

from cuda_harness.backends.cpu import CpuMachine
from cuda_harness.backends.dry import DryMachine
from cuda_harness.backends.gpu.arena import Memory, SeparateAllocations
from cuda_harness.backends.gpu.checked import CheckedMachine
from cuda_harness.backends.gpu.gpu import Gpu
from cuda_harness.backends.gpu.machine import GpuMachine
from cuda_harness.backends.gpu.plain import PlainMachine
from cuda_harness.backends.limits import Limits
from cuda_harness.backends.protocol import Machine
from cuda_harness.build import Compiled, Program, compile_debug, compile_host
from cuda_harness.errors import CaseError, Unavailable, Unsupported
from cuda_harness.instrument import CheckedBuild, checked_build

T = TypeVar("T")


class GpuBackend:
    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.limits = gpu.limits

    @property
    def lost(self) -> bool:
        return self.gpu.lost

    def build(self, program: Program) -> "PlainBuilds":
        return CheckedBuilds(self.gpu, program)


class SanitizerBackend(GpuBackend):
    """Under compute-sanitizer, which does all the checking."""

    def build(self, program: Program) -> "PlainBuilds":
        return PlainBuilds(self.gpu, program, SeparateAllocations(self.gpu.driver))


class PlainBuilds:
    warnings: Sequence[str] = ()

    def __init__(self, gpu: Gpu, program: Program, memory: Memory) -> None:
        self._gpu, self._arch = gpu, gpu.arch_for(program)
        self.model = gpu.model
        self.main: Machine
        if program.has_host_code:
            self.main = GpuMachine(gpu, compile_host(program, self._arch, shipped=True), memory)
            self._limits = {
                name: gpu.limits.of_kernel(each) for name, each in self.main.compiled.kernels.items()
            }
        else:
            self.main = plain = PlainMachine(gpu, program, memory)
            self._limits = plain.limits
        self.compiled = self.main.compiled

    @property
    def dry(self) -> Machine:
        raise Unsupported("compute-sanitizer sees only kernels that run")

    def limits(self, kernel: str) -> Limits:
        return self._limits.get(kernel, self._gpu.limits)

    def bounds_checker(self, screening: bool) -> Machine | None:
        return None

    def race_checker(self) -> Machine | None:
        return None


class CheckedBuilds(PlainBuilds):
    def __init__(self, gpu: Gpu, program: Program) -> None:
        arch, self._pool = gpu.arch_for(program), ThreadPoolExecutor()
        self._debug = debug = self._pool.submit(_debug_ptx, program, arch)
        self._locating = self._pool.submit(lambda: _checked(debug.result(), arch, screening=False))
        self._emulator = self._pool.submit(lambda: CpuMachine(debug.result()))
        super().__init__(gpu, program, gpu.arena)  # In this thread, which owns the context.

    @cached_property
    def dry(self) -> Machine:
        return DryMachine(_optional(self._debug) if self.compiled.host_code else self.compiled)

    def bounds_checker(self, screening: bool) -> Machine:
        return self._screener if screening else self._locator

    def race_checker(self) -> Machine:
        return _optional(self._emulator)

    @cached_property
    def _locator(self) -> Machine:
        build = _optional(self._locating)
        return CheckedMachine(self._gpu, self._debug.result(), build)

    @cached_property
    def _screener(self) -> Machine:
        build = _optional(self._screening)
        return CheckedMachine(self._gpu, self._debug.result(), build)

    @cached_property
    def _screening(self) -> Future[CheckedBuild]:
        """A future, which also remembers a refusal."""
        return self._pool.submit(lambda: _checked(self._debug.result(), self._arch, screening=True))


def _checked(debug: Compiled, arch: str, screening: bool) -> CheckedBuild:
    return checked_build(debug, arch, screening, _registers_for(debug))


def _registers_for(debug: Compiled) -> int:
    """With 64 any block fits. With 32 as many fit as ever can, which blocks that wait for each other need."""
    imports = debug.host_code.imports if debug.host_code else ()
    return 32 if any("Occupancy" in name or "Cooperative" in name for name in imports) else 64


def _debug_ptx(program: Program, arch: str) -> Compiled:
    try:
        return compile_debug(program, arch)
    except CaseError as error:
        raise Unsupported(f"the source does not compile with -G: {str(error).splitlines()[0]}") from None


def _optional(future: Future[T]) -> T:
    """A check that cannot be built is dropped, and never changes the GPU's verdict."""
    if isinstance(error := future.exception(), Unsupported | Unavailable):
        raise Unsupported(str(error))  # A new one: raising the same again would grow its traceback for ever.
    return future.result()
