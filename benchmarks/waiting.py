"""How long tests keep their user waiting, warm and cold."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.row import Row, at_most
from benchmarks.timing import RELEASE, release_checkout, timed, timed_pytest
from benchmarks.workloads import ROOT, device
from cuda_harness.build.toolchain import toolchain
from cuda_harness.spec import load_case

_ROUNDS = 3
_ON_THE_CPU = "--cuda-backend=cpu"
_SUM = """
#include <cub/block/block_reduce.cuh>

template <int N>
__global__ void sum(const int* x, int* total) {
    int own = 0;
    for (int i = 0; i < N; i++) own += x[32 * i + threadIdx.x];
    own = cub::BlockReduce<int, 32>().Sum(own);
    if (threadIdx.x == 0) *total = own;
}
"""
_SPEC = """
sizes: {{n: {{min: 1, max: {count}}}}}
inputs: {{x: "int32[32 * n]"}}
outputs: {{total: "int32[1]"}}
launch: {{kernel: sum<$n>, grid: 1, block: 32, args: "x, total"}}
expect: {{total: x.sum()}}
"""


def measure_quick_test() -> Iterator[Row]:
    test = "cases/tiled_transpose", _ON_THE_CPU
    with release_checkout() as release:
        _, *rounds = (
            (timed_pytest(*test), timed_pytest(*test, checkout=release)) for _ in range(1 + _ROUNDS)
        )
    cores = len(os.sched_getaffinity(0))
    for at, what, target in ((0, "wall time", 1 / 6 if cores >= 16 else 0.5), (1, "processor time", 1)):
        ratio = median(new[at] / old[at] for new, old in rounds)
        detail = " and ".join(
            f"{median(each[at] for each in side):.1f} s" for side in zip(*rounds, strict=True)
        )
        label = f"{what} of a warm `quick` test on {cores} cores, beside {RELEASE}"
        yield at_most(label, ratio, round(target, 2), "x", detail)


def measure_gpu_cases() -> Iterator[Row]:
    """Over the release's cases, which all have a `launch`."""
    device()
    with release_checkout() as release:
        folders = sorted(each.parent.relative_to(release) for each in release.glob("cases/*/case.yaml"))
        count = sum(len(load_case(ROOT / each / "case.yaml").variants) for each in folders)

        def seconds_each(checkout: Path, *flags: str) -> float:
            return timed_pytest(*folders, "--cuda-backend=gpu", *flags, checkout=checkout).wall / count

        for checkout in (ROOT, release):  # Fills the compile cache.
            seconds_each(checkout, "-n", "auto")
        detail = f"{count} tests; {seconds_each(release):.2f} s in {RELEASE}"
        yield at_most("warm `pytest cases/` on a GPU, for each test", seconds_each(ROOT), 0.7, " s", detail)
        yield Row("the same with `-n 8`", f"{seconds_each(ROOT, '-n', '8'):.2f} s")


def measure_first_example(case_folder: Path = ROOT / "cases/cub_running_total") -> Iterator[Row]:
    """At the smallest sizes, which must be plain numbers."""
    case = load_case(case_folder / "case.yaml")
    sizes = ",".join(f"{each.name}={each.min.text if each.min else ''}" for each in case.sizes)
    with tempfile.TemporaryDirectory() as cache:
        _build_the_runtime(cache)
        ours = timed_pytest(case_folder, _ON_THE_CPU, f"--cuda-at={sizes}", "--maxfail=1", cache=cache).wall
        plain = timed(toolchain().nvcc, "-c", *case.options, case.source.path, "-o", f"{cache}/plain.o").wall
    label = f"time to the first example of {case.name}, cold, beside `nvcc -c`"
    yield at_most(label, ours / plain, 2, "x", f"{ours:.0f} s and {plain:.0f} s")


def measure_instantiations(*case_folders: Path) -> Iterator[Row]:
    """Of a case with one and of a case with twenty. By default they are made here."""
    with tempfile.TemporaryDirectory() as cache:
        _build_the_runtime(cache)
        folders = case_folders or [_sum_case(Path(cache), count) for count in (1, 20)]
        one, twenty = (timed_pytest(each, _ON_THE_CPU, cache=cache).wall for each in folders)
    label = "a cold test of 20 instantiations, beside one"
    yield at_most(label, twenty / one, 2, "x", f"{twenty:.0f} s and {one:.0f} s")


def _sum_case(parent: Path, count: int) -> Path:
    (folder := parent / f"sum_{count}").mkdir()
    (folder / "sum.cu").write_text(_SUM)
    (folder / "case.yaml").write_text(_SPEC.format(count=count))
    return folder


def _build_the_runtime(cache: str) -> None:
    """A user pays for that only once."""
    timed_pytest("cases/square_matmul_call", _ON_THE_CPU, "-k", "True", "--cuda-at=width=1", cache=cache)
