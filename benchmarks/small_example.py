"""One small saxpy example from end to end, beside a PyCUDA loop, Kernel Tuner and a `call`."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from statistics import median
from typing import Literal

import numpy as np

from benchmarks.row import Row, at_least, at_most
from benchmarks.workloads import ROOT, SAXPY, device, last_variant
from cuda_harness.example.request import DataKind, Request
from cuda_harness.findings import Check, Verdict
from cuda_harness.runner import Settings
from cuda_harness.runner.environment import helpers_for, open_backend, spare_cores
from cuda_harness.runner.lookahead import Job, Lookahead
from cuda_harness.runner.recovery import RestartingWorker

Backend = Literal["gpu", "cpu"]
_SOURCE = (ROOT / SAXPY / "saxpy.cu").read_text()
_SIZES, _WORK = range(1, 1001), 400_000
_RANDOM = np.random.default_rng(0)


def measure() -> Iterator[Row]:
    with _harness(SAXPY, "gpu") as run:
        [alone] = _milliseconds_each(run)
    with _harness(SAXPY, "gpu", spare_cores()) as run:
        [ours] = _milliseconds_each(run)
    loop = _pycuda_loop()
    detail = f"{ours:.3f} and {loop:.3f} ms, with {spare_cores()} workers"
    yield at_most("one small example of a sweep over a PyCUDA loop", ours / loop, 1, "x", detail)
    yield Row("the same with one worker", f"{alone / loop:.2f}x ({alone:.3f} ms)")
    tuner = {language: _kernel_tuner(language) for language in ("CUPY", "NVCUDA", "CUDA")}
    detail = ", ".join(f"{language} {milliseconds:.2f} ms" for language, milliseconds in tuner.items())
    gain = min(tuner.values()) / ours
    yield at_least("Kernel Tuner's fastest `run_kernel` over one small example", gain, 10, "x", detail)


def measure_calls(backend: Backend) -> Iterator[Row]:
    with _harness(SAXPY, backend) as launches, _harness("benchmarks/cases/saxpy_call", backend) as calls:
        launch, call = _milliseconds_each(launches, calls)
    what = f"one small example with `call` over the same with `launch`, on the {backend.upper()}"
    yield at_most(what, call / launch, 2, "x", f"{call:.3f} and {launch:.3f} ms")


def _milliseconds_each(*runs: Callable[[int], None], sizes: range = _SIZES) -> list[float]:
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
def _harness(folder: str, backend: Backend, workers: int = 1) -> Iterator[Callable[[int], None]]:
    """Through worker processes: data, the checked and the plain build, the reference, the comparison."""
    settings, test = Settings(backend=backend, workers=workers), last_variant(folder)
    environment, worker = open_backend(settings)
    helpers = helpers_for(settings, environment)
    examiner = RestartingWorker(worker, test, helpers)

    def request(n: int) -> Request:
        return Request({"n": n}, (DataKind.MIXED,), races=False)

    def run(n: int) -> None:
        if n == _SIZES[0]:  # A new sweep, which may not have the last one's replies.
            examiner.lookahead.close()
            examiner.lookahead = Lookahead(helpers, test)
            examiner.lookahead.expect((Job(request(each), _WORK) for each in _SIZES[1:]), request(n))
        reply = examiner.examine(request(n))
        assert reply.verdict is Verdict.PASS and reply.checks >= {Check.BOUNDS, Check.VALUES}

    with ExitStack() as stack:
        for each in (worker, *helpers):
            stack.enter_context(closing(each)).examine(test, request(1))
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
