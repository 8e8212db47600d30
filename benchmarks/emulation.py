"""The CPU back end with all its checks, beside Oclgrind with its race and uninitialised checks."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import median

from benchmarks.row import Row, at_least
from benchmarks.workloads import MATMUL, ROOT, SAXPY, Workload
from cuda_harness.backends.emulation import CpuBackend
from cuda_harness.backends.monitor import Monitor, Phase
from cuda_harness.errors import Unavailable

_SIZES = {SAXPY: 2**18, MATMUL: 96}
_OCLGRIND = ("oclgrind", "--data-races", "--uninitialized", "--num-threads", "1")
_ROUNDS, _LAUNCHES_IN_A_ROUND = 5, 100


class LaunchTimer(Monitor):
    """Processor seconds inside launches, which is what the peer reports."""

    def __init__(self) -> None:
        self.seconds = self._start = 0.0

    def announce(self, phase: Phase, launch: int = 0) -> None:
        if phase is Phase.LAUNCH:
            self._start = time.thread_time()
        else:
            self.seconds += time.thread_time() - self._start


def measure() -> Iterator[Row]:
    if not shutil.which("oclgrind"):
        raise Unavailable("oclgrind is not installed")
    for folder, n in _SIZES.items():
        workload = Workload(folder, {"n": n}, CpuBackend())
        name = workload.case.name
        # In turns, as a shared machine's speed drifts.
        rounds = [(_harness(workload), _oclgrind(name, n)) for _ in range(_ROUNDS)]
        ours, theirs = map(median, zip(*rounds, strict=True))
        detail = f"{theirs:.1f} s and {1000 * ours:.1f} ms"
        yield at_least(f"Oclgrind over the CPU back end, {name}, n={n}", theirs / ours, 500, "x", detail)


def _harness(workload: Workload) -> float:
    timer = LaunchTimer()
    for _ in range(_LAUNCHES_IN_A_ROUND):
        workload.run(workload.builds.main, timer)
    return timer.seconds / _LAUNCHES_IN_A_ROUND


def _oclgrind(name: str, n: int) -> float:
    command = [*_OCLGRIND, sys.executable, "-m", "benchmarks.opencl", name, str(n)]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if run.returncode:
        raise Unavailable(run.stderr.strip().splitlines()[-1])
    return float(run.stdout)
