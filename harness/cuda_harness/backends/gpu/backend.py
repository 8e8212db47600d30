"""A program's builds for a GPU, made side by side."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

from cuda_harness.backends.cpu import CpuMachine
from cuda_harness.backends.gpu.arena import SeparateAllocations
from cuda_harness.backends.gpu.checked import CheckedMachine
from cuda_harness.backends.gpu.gpu import Gpu
from cuda_harness.backends.gpu.plain import PlainMachine
from cuda_harness.backends.protocol import Limits, Machine
from cuda_harness.build import Compiled, Program, compile_ptx
from cuda_harness.errors import CaseError, Unavailable, Unsupported
from cuda_harness.instrument import CheckedBuild, checked_build

T = TypeVar("T")
_REGISTER_FILE = 65536


class GpuBackend:
    def __init__(self, device: Gpu) -> None:
        self.device = device
        self.limits = device.limits

    @property
    def lost(self) -> bool:
        return self.device.lost

    def build(self, program: Program) -> "PlainBuilds":
        return CheckedBuilds(self.device, program)


class SanitizerBackend(GpuBackend):
    """Under compute-sanitizer, which does all the checking."""

    def build(self, program: Program) -> "PlainBuilds":
        return PlainBuilds(PlainMachine(self.device, program, SeparateAllocations(self.device.driver)))


class PlainBuilds:
    warnings: Sequence[str] = ()

    def __init__(self, plain: PlainMachine) -> None:
        self._plain = plain
        self.main: Machine = plain
        self.compiled = plain.compiled

    def limits(self, kernel: str) -> Limits:
        return self._plain.limits[kernel]

    def bounds_checker(self, optimized: bool) -> Machine | None:
        return None

    def race_checker(self) -> Machine | None:
        return None


class CheckedBuilds(PlainBuilds):
    def __init__(self, device: Gpu, program: Program) -> None:
        self._device = device
        self._arch = arch = device.arch_for(program)
        self._pool = pool = ThreadPoolExecutor()
        self._debug = debug = pool.submit(_debug_ptx, program, arch)
        self._debug_build = pool.submit(lambda: checked_build(debug.result(), arch, optimized=False))
        self._emulator = pool.submit(lambda: CpuMachine(debug.result()))
        super().__init__(PlainMachine(device, program))  # In this thread, which owns the context.

    def bounds_checker(self, optimized: bool) -> Machine:
        return self._optimized_machine if optimized else self._debug_machine

    def race_checker(self) -> Machine:
        return _optional(self._emulator)

    @cached_property
    def _debug_machine(self) -> Machine:
        build = _optional(self._debug_build)
        return CheckedMachine(self._device, self._debug.result(), build, optimized=False)

    @cached_property
    def _optimized_machine(self) -> Machine:
        return CheckedMachine(self._device, self.compiled, _optional(self._optimized_build), optimized=True)

    @cached_property
    def _optimized_build(self) -> Future[CheckedBuild]:
        """With as many registers as leave room for the plain build's largest block."""
        threads = max((limits.kernel_threads for limits in self._plain.limits.values()), default=1024)
        registers = min(_REGISTER_FILE // (threads + -threads % 128) // 8 * 8, 255)
        return self._pool.submit(checked_build, self.compiled, self._arch, True, registers)


def _debug_ptx(program: Program, arch: str) -> Compiled:
    try:
        return compile_ptx(program, arch, debug=True)
    except CaseError as error:
        raise Unsupported(f"the source does not compile with -G: {str(error).splitlines()[0]}") from None


def _optional(future: Future[T]) -> T:
    """A check that cannot be built is dropped, and never changes the GPU's verdict."""
    if isinstance(error := future.exception(), Unsupported | Unavailable):
        raise Unsupported(str(error))  # A new one: raising the same again would grow its traceback for ever.
    return future.result()
