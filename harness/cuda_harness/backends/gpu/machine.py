"""What every machine on a GPU does: mirroring buffers, and telling how the work on them ended."""

import time
from collections.abc import Sequence
from typing import Any, NoReturn

from cuda_harness.backends.buffer import Buffer
from cuda_harness.backends.faults import Region
from cuda_harness.backends.gpu.arena import Memory
from cuda_harness.backends.gpu.gpu import Gpu
from cuda_harness.backends.protocol import Conditions, Footprint, Launch, Machine
from cuda_harness.build import Compiled
from cuda_harness.findings import Check, Finding, Verdict

_FAULTS = {"misaligned address": Verdict.MISALIGNED_ACCESS, "device-side assert": Verdict.DEVICE_ASSERT}


class GpuMachine(Machine):
    """By itself it serves host code as it ships, which allocates and launches through NVIDIA's runtime."""

    checks = frozenset({Check.GUARD_BANDS})

    def __init__(self, gpu: Gpu, compiled: Compiled, memory: Memory) -> None:
        self.gpu = gpu
        self.driver = gpu.driver
        self.compiled = compiled
        self.memory = memory

    def begin(self, buffers: Sequence[Buffer], poison: int, conditions: Conditions) -> None:
        self.memory.place(buffers, poison)
        self.poison, self.addresses, self.waited = poison, self.memory.addresses, 0
        self.real_addresses = dict(zip(buffers, self.addresses, strict=True))

    def fetch(self, buffer: Buffer, span: slice) -> None:
        if span.start < span.stop and not buffer.is_mapped:
            buffer.make_writable()
            self.driver.memcpy_dtoh(buffer.raw[span], self.real_addresses[buffer] + span.start)

    def send(self, buffer: Buffer, span: slice) -> None:
        if span.start < span.stop and not buffer.is_mapped:
            self.memory.touch()
            self.driver.memcpy_htod(self.real_addresses[buffer] + span.start, buffer.raw[span])

    def download(self) -> None:
        self.memory.download()

    def synchronize(self, culprit: str) -> list[Finding]:
        self.memory.touch()
        if fault := self.wait(culprit):
            return [fault]
        return [_overrun(culprit, Region.of(buffer), offset) for buffer, offset in self.memory.overruns()]

    def wait(self, culprit: str) -> Finding | None:
        try:
            self.queue_results()
            started = time.perf_counter_ns()
            self.gpu.context.synchronize()
            self.waited += time.perf_counter_ns() - started
        except self.driver.Error as error:
            self.gpu.lost = True
            verdict = next(
                (verdict for text, verdict in _FAULTS.items() if text in str(error)), Verdict.CRASH
            )
            return Finding(verdict, f"{culprit} ended with: {cause_of(error)}")
        return None

    def queue_results(self) -> None:
        """Starts the copies that follow a launch, so that one wait serves the kernel and them."""

    def allocate(self, buffer: Buffer) -> int:
        _not_here()

    def free(self, buffer: Buffer) -> None:
        _not_here()

    def variable(self, name: str) -> tuple[Buffer, int]:
        _not_here()

    def launch(self, launch: Launch, footprints: list[Footprint] | None = None) -> list[Finding]:
        _not_here()


def _not_here() -> NoReturn:
    raise NotImplementedError("host code as it ships asks NVIDIA's runtime")


def cause_of(error: Any) -> str:
    return str(error).partition("failed: ")[2] or str(error)


def _overrun(culprit: str, region: Region, offset: int) -> Finding:
    target, extent = region.element(offset, region.itemsize), region.extent(region.itemsize)
    message = f"{culprit} wrote {target}, but {region.name} is {extent}"
    details = {"seen by": "the guard band around the buffer, which cannot tell the line or the thread"}
    return Finding(Verdict.OUT_OF_BOUNDS_WRITE, message, (), details, region.name)
