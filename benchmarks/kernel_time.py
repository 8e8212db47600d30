"""Kernel time of the checked builds, beside the plain build and compute-sanitizer's memcheck."""

import json
import subprocess
import sys
from collections.abc import Iterator
from statistics import geometric_mean, median
from typing import Any

from benchmarks.row import Row, at_least, at_most, not_run
from benchmarks.workloads import LARGE, ROOT, Workload, device
from cuda_harness.backends.gpu import GpuBackend, SanitizerBackend
from cuda_harness.backends.gpu.module import LoadedModule
from cuda_harness.backends.protocol import Machine
from cuda_harness.build.toolchain import run_tool, toolchain
from cuda_harness.errors import Unavailable
from cuda_harness.runner.sanitizer import sanitizer_path

_SANITIZER_FLAGS = "--target-processes", "application-only", "--report-api-errors", "no"
_PEERS = [("memcheck", [], 30), ("memcheck with `-fdevice-sanitize`", ["-fdevice-sanitize=memcheck"], 1)]
"""Each with its options for nvcc, and how many times faster we want to be."""


class Stopwatch:
    """Stands in for a kernel, and launches it in batches between CUDA events."""

    def __init__(self, function: Any, batch: int) -> None:
        self._launch, self._batch = function.prepared_call, batch
        self.milliseconds = 0.0

    def prepared_call(self, *arguments: Any, **geometry: Any) -> None:
        self.milliseconds = median(self._time_batch(arguments, geometry) for _ in range(5))

    def _time_batch(self, arguments: tuple[Any, ...], geometry: dict[str, Any]) -> float:
        start, end = device().driver.Event(), device().driver.Event()
        self._launch(*arguments, **geometry)  # Keeps the GPU busy while the batch is queued.
        start.record()
        for _ in range(self._batch):
            self._launch(*arguments, **geometry)
        end.record().synchronize()
        return float(start.time_till(end)) / self._batch


def measure() -> Iterator[Row]:
    backend = GpuBackend(device())
    plain, screening = {}, {}
    for folder, sizes in LARGE.items():
        workload = Workload(folder, sizes, backend)
        builds, name = workload.builds, workload.case.name
        plain[name] = _milliseconds(workload, builds.main, batch=20)
        screening[name] = _milliseconds(workload, builds.bounds_checker(screening=True), batch=20)
        locating = _milliseconds(workload, builds.bounds_checker(screening=False), batch=1)
        ratios = f"screening {screening[name] / plain[name]:.2f}x, locating {locating / plain[name]:.1f}x"
        at = ", ".join(f"{size}={value}" for size, value in sizes.items())
        yield Row(f"{name}, {at}", f"plain {plain[name]:.3f} ms, {ratios}")
    slowdowns = [screening[name] / plain[name] for name in plain]
    yield at_most("screening build over plain, geometric mean", geometric_mean(slowdowns), 2, "x")
    yield at_most("screening build over plain, worst", max(slowdowns), 5, "x")
    for peer, options, target in _PEERS:
        try:
            gains = {name: theirs / screening[name] for name, theirs in _under_memcheck(options).items()}
        except Unavailable as cause:
            yield not_run(peer, cause)
        else:
            each = ", ".join(f"{name} {gain:.1f}x" for name, gain in gains.items())
            yield at_least(f"{peer} over the screening build, least", min(gains.values()), target, "x", each)


def _milliseconds(workload: Workload, machine: Machine | None, batch: int) -> float:
    assert isinstance(machine, LoadedModule)
    ((kernel, function),) = machine.functions.items()
    machine.functions[kernel] = stopwatch = Stopwatch(function, batch)
    workload.run(machine)
    return stopwatch.milliseconds


def _under_memcheck(options: list[str]) -> dict[str, float]:
    if not all(each.partition("=")[0] in run_tool(toolchain().nvcc, "--help").stdout for each in options):
        raise Unavailable(f"nvcc {toolchain().version} does not have it")
    command = [sanitizer_path(), *_SANITIZER_FLAGS, sys.executable, "-m", __name__]
    run = subprocess.run([*command, *options], cwd=ROOT, capture_output=True, text=True)
    if run.returncode or "ERROR SUMMARY: 0 errors" not in run.stdout:
        raise Unavailable(f"compute-sanitizer failed: {run.stdout[-300:]} {run.stderr[-300:]}")
    return dict(json.loads(next(line for line in run.stdout.splitlines() if line.startswith("{"))))


if __name__ == "__main__":
    workloads = (
        Workload(folder, sizes, SanitizerBackend(device()), tuple(sys.argv[1:]))
        for folder, sizes in LARGE.items()
    )
    print(json.dumps({each.case.name: _milliseconds(each, each.builds.main, batch=1) for each in workloads}))
