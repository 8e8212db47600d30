"""The CPU back end with all its checks, beside Oclgrind with its race and uninitialised checks."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator

from benchmarks.row import Row, at_least
from benchmarks.workloads import MATMUL, ROOT, SAXPY, Workload
from harness.backends.emulation import CpuBackend
from harness.errors import Unavailable

_SIZES = {SAXPY: 2**18, MATMUL: 96}
_OCLGRIND = ("oclgrind", "--data-races", "--uninitialized", "--num-threads", "1")


def measure() -> Iterator[Row]:
    if not shutil.which("oclgrind"):
        raise Unavailable("oclgrind is not installed")
    for folder, n in _SIZES.items():
        workload = Workload(folder, {"n": n}, CpuBackend())
        ours, name = min(_seconds(workload) for _ in range(7)), workload.case.name
        command = [*_OCLGRIND, sys.executable, "-m", "benchmarks.opencl", name, str(n)]
        run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if run.returncode:
            raise Unavailable(run.stderr.strip().splitlines()[-1])
        theirs = float(run.stdout)
        detail = f"{theirs:.1f} s and {1000 * ours:.1f} ms"
        yield at_least(f"Oclgrind over the CPU back end, {name}, n={n}", theirs / ours, 500, "x", detail)


def _seconds(workload: Workload) -> float:
    machine = workload.builds.main
    start = time.process_time()
    workload.play(machine)
    return time.process_time() - start
