"""How time and memory grow with elements, cases and examples."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import psutil
import yaml

from benchmarks.process import Usage, run_cases
from benchmarks.row import Row, at_most
from benchmarks.workloads import ROOT, SAXPY, device, last_variant
from cuda_harness.example.request import DataKind, Request
from cuda_harness.findings import Verdict
from cuda_harness.runner import Settings
from cuda_harness.runner.environment import open_backend

_MEGABYTE = 10**6
_ABOUT_TEN = 11


def measure_elements() -> Iterator[Row]:
    device()
    n = 2**26
    _saxpy_at(1)
    tenth, whole = _saxpy_at(n // 10), _saxpy_at(n)
    buffers = 3 * 4 * n / _MEGABYTE
    peak, limit = whole.peak_bytes / _MEGABYTE, round(4 * buffers + 500)
    yield at_most("peak host memory, saxpy at n=2^26", peak, limit, " MB", f"{buffers:.0f} MB of buffers")
    yield from _growth("ten times the elements", tenth, whole)


def measure_cases() -> Iterator[Row]:
    yield from _growth("ten times the cases (100 to 1,000)", _copies_of_saxpy(100), _copies_of_saxpy(1000))


def measure_examples() -> Iterator[Row]:
    test, marks = last_variant(SAXPY), []
    environment, worker = open_backend(Settings())
    with closing(worker):
        (process,) = (
            each for each in psutil.Process().children() if "cuda_harness.worker.child" in each.cmdline()
        )
        for count in range(1, 100_001):
            reply = worker.examine(test, Request({"n": 1 + count % 1000}, (DataKind.MIXED,)))
            assert reply.verdict is Verdict.PASS
            if count in (2000, 100_000):
                marks.append(process.memory_info().rss / _MEGABYTE)
    what = f"a {environment.backend} worker's growth from example 2,000 to 100,000"
    yield at_most(what, marks[1] - marks[0], 5, " MB", f"from {marks[0]:.0f} MB")


def _saxpy_at(n: int) -> Usage:
    return run_cases(f"{SAXPY}/case.yaml::saxpy[BLOCK-256]", "--cuda-backend=gpu", f"--cuda-at=n={n}")


def _copies_of_saxpy(count: int) -> Usage:
    """They share one source, as compiling would hide all else."""
    spec = yaml.safe_load((ROOT / SAXPY / "case.yaml").read_text())
    spec |= {
        "source": str(ROOT / SAXPY / "saxpy.cu"),
        "sizes": {"n": [1, 256, 257]},
        "variants": {"BLOCK": [256]},
    }
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            Path(folder, f"copy{number}.case.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
        return run_cases(cwd=Path(folder))


def _growth(what: str, small: Usage, large: Usage) -> Iterator[Row]:
    times = f"{small.seconds:.1f} to {large.seconds:.1f} s"
    yield at_most(f"{what}: time", large.seconds / small.seconds, _ABOUT_TEN, "x", times)
    memories = f"{small.peak_bytes / _MEGABYTE:.0f} to {large.peak_bytes / _MEGABYTE:.0f} MB"
    yield at_most(f"{what}: memory", large.peak_bytes / small.peak_bytes, _ABOUT_TEN, "x", memories)
