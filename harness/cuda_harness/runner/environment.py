"""Choosing the back end, and what the run can count on there."""

import os
from dataclasses import dataclass
from typing import Literal

import psutil

from cuda_harness.architectures import number_of
from cuda_harness.backends.limits import Limits
from cuda_harness.backends.monitor import Phase
from cuda_harness.build.toolchain import BASE_ARCH, toolchain
from cuda_harness.errors import Unavailable
from cuda_harness.runner.settings import Settings
from cuda_harness.spec.builtins import cdiv
from cuda_harness.worker.channel import Ready, Start
from cuda_harness.worker.supervisor import Worker

_HOST_SHARE = 10
"""An example's copies, and its reference in double precision, take several times its buffers' bytes."""
_DEVICE_SHARE = 2
_MOST_WORKERS = 8
"""More would wait for the one process that runs the search."""
_MOST_ON_A_GPU = 5
"""More would wait for it to switch between them."""
_DEVICE_BYTES_FOR_A_HELPER = 4 << 30
"""Its context, and that of a worker that compiles ahead, take a quarter of that."""
_HELPERS_SECONDS = 2.0
"""A slower example is left to the test's own worker."""


@dataclass(frozen=True)
class Environment:
    backend: Literal["gpu", "cpu"]
    device: str
    driver: str | None
    nvcc: str
    gpu_count: int
    fallback_reason: str | None
    """Why `auto` took the CPU."""
    limits: Limits
    memory: int
    """Bytes of buffers that one example may have."""
    helper_count: int = 0


def open_backend(settings: Settings) -> tuple[Environment, Worker]:
    toolchain()
    if settings.backend == "cpu":
        return _open("cpu", settings)
    try:
        return _open("gpu", settings)
    except Unavailable as cause:
        if settings.backend == "gpu":
            raise Unavailable(f"--cuda-backend=gpu, but {cause}") from None
        return _open("cpu", settings, fallback_reason=str(cause))


def spare_cores(parallel_runs: int = 1) -> int:
    return min(max(len(os.sched_getaffinity(0)) // parallel_runs, 1), _MOST_WORKERS)


def helpers_for(settings: Settings, environment: Environment) -> list[Worker]:
    start = Start(environment.backend, settings.worker_index, is_a_helper=True)
    timeouts = _timeouts(environment.backend, min(settings.timeout, _HELPERS_SECONDS))
    return [Worker(start, timeouts) for _ in range(environment.helper_count)]


def _timeouts(backend: str, seconds: float) -> dict[Phase, float]:
    """The emulation counts steps instead."""
    launches = (Phase.LAUNCH, Phase.CHECKED_LAUNCH) if backend == "gpu" else ()
    return dict.fromkeys((Phase.HOST_CODE, *launches), seconds)


def _open(
    backend: Literal["gpu", "cpu"], settings: Settings, fallback_reason: str | None = None
) -> tuple[Environment, Worker]:
    if backend == "cpu" and settings.sanitize:
        raise Unavailable(f"--cuda-sanitize needs a GPU, but {fallback_reason or 'the back end is the CPU'}")
    start = Start(backend, settings.worker_index, len(os.sched_getaffinity(0)) >= 4 * settings.worker_count)
    worker = Worker(start, _timeouts(backend, settings.timeout))
    ready = worker.ready()
    capability = number_of(settings.arch or BASE_ARCH) / 10
    environment = Environment(
        backend=backend,
        device=ready.device
        if backend == "gpu"
        else f"emulated compute capability {capability} on {ready.device}",
        driver=ready.driver,
        nvcc=toolchain().version,
        gpu_count=ready.gpu_count,
        fallback_reason=fallback_reason,
        limits=ready.limits,
        memory=_memory_budget(settings, ready),
        helper_count=_helper_count(settings, ready),
    )
    return environment, worker


def _helper_count(settings: Settings, ready: Ready) -> int:
    count = settings.workers if settings.workers > 1 else 0
    if ready.free_memory is None:
        return count
    return min(
        count, _MOST_ON_A_GPU, ready.free_memory // _DEVICE_BYTES_FOR_A_HELPER // settings.worker_count
    )


def _memory_budget(settings: Settings, ready: Ready) -> int:
    sharing_a_device = cdiv(settings.worker_count, max(ready.gpu_count, 1))
    if settings.memory is not None:
        return int(settings.memory // sharing_a_device)
    budget = psutil.virtual_memory().available // _HOST_SHARE // settings.worker_count
    if ready.free_memory is not None:
        budget = min(budget, ready.free_memory // _DEVICE_SHARE // sharing_a_device)
    # What is free changes all the time, and the sizes tested should not change with it.
    spare_bits = max(budget.bit_length() - 3, 0)
    return int(budget >> spare_bits << spare_bits)
