"""One small saxpy example from end to end, beside a PyCUDA loop, Kernel Tuner and a `call`."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from statistics import median
from typing import Literal

import numpy as np

from benchmarks.row import Row, at_least, at_most
from benchmarks.workloads import ROOT, SAXPY, device, last_variant
from cuda_harness.example.request import DataKind, Request
from cuda_harness.findings import Check, Verdict
from cuda_harness.runner import Settings
from cuda_harness.runner.environment import open_backend

Backend = Literal["gpu", "cpu"]
_SOURCE = (ROOT / SAXPY / "saxpy.cu").read_text()
_RANDOM = np.random.default_rng(0)


def measure() -> Iterator[Row]:
    with _harness(SAXPY, "gpu") as run:
        [ours] = _milliseconds_each(run)
    loop = _pycuda_loop()
    yield at_most(
        "one small example over a PyCUDA loop", ours / loop, 2, "x", f"{ours:.3f} and {loop:.3f} ms"
    )
    tuner = {language: _kernel_tuner(language) for language in ("CUPY", "NVCUDA", "CUDA")}
    detail = ", ".join(f"{language} {milliseconds:.2f} ms" for language, milliseconds in tuner.items())
    gain = min(tuner.values()) / ours
    yield at_least("Kernel Tuner's fastest `run_kernel` over one small example", gain, 10, "x", detail)


def measure_calls(backend: Backend) -> Iterator[Row]:
    with _harness(SAXPY, backend) as launches, _harness("benchmarks/cases/saxpy_call", backend) as calls:
        launch, call = _milliseconds_each(launches, calls)
    what = f"one small example with `call` over the same with `launch`, on the {backend.upper()}"
    yield at_most(what, call / launch, 2, "x", f"{call:.3f} and {launch:.3f} ms")


def _milliseconds_each(*runs: Callable[[int], None], sizes: range = range(1, 1001)) -> list[float]:
    """They take turns, as a shared machine's speed drifts."""

    def batch(run: Callable[[int], None]) -> float:
        start = time.perf_counter()
        for n in sizes:
            run(n)
        return (time.perf_counter() - start) * 1000 / len(sizes)

    for run in runs:
        run(1)
    return list(map(median, zip(*([batch(run) for run in runs] for _ in range(3)), strict=True)))


@contextmanager
def _harness(folder: str, backend: Backend) -> Iterator[Callable[[int], None]]:
    """Through the worker process: data, the checked and the plain build, the reference, the comparison."""
    test = last_variant(folder)
    with closing(open_backend(Settings(backend=backend))[1]) as worker:

        def run(n: int) -> None:
            reply = worker.examine(test, Request({"n": n}, (DataKind.MIXED,), races=False))
            assert reply.verdict is Verdict.PASS and reply.checks >= {Check.BOUNDS, Check.VALUES}

        yield run


def _pycuda_loop() -> float:
    driver = device().driver
    from pycuda.compiler import SourceModule

    saxpy = SourceModule(_SOURCE).get_function("saxpy")

    def run(n: int) -> None:
        x, y, z = _RANDOM.random(n, np.float32), _RANDOM.random(n, np.float32), np.empty(n, np.float32)
        arguments = np.int32(n), np.float32(2.5), driver.In(x), driver.In(y), driver.Out(z)
        saxpy(*arguments, block=(256, 1, 1), grid=(-(-n // 256), 1))
        assert np.allclose(z, 2.5 * x + y)

    return _milliseconds_each(run)[0]


def _kernel_tuner(language: str) -> float:
    from kernel_tuner import run_kernel

    def run(n: int) -> None:
        x, y, z = _RANDOM.random(n, np.float32), _RANDOM.random(n, np.float32), np.empty(n, np.float32)
        arguments = [np.int32(n), np.float32(2.5), x, y, z]
        final = run_kernel("saxpy", _SOURCE, n, arguments, {"block_size_x": 256}, lang=language, quiet=True)
        assert np.allclose(final[-1], 2.5 * x + y)

    return _milliseconds_each(run, sizes=range(1, 1001, 100))[0]
