"""Running pytest as a user does, with a watch on time and memory."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.workloads import ROOT
from cuda_harness.errors import Unavailable


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int
    """Each process's own high-water mark, added up: never less than the true peak."""
    tests: list[dict[str, Any]]


def run_cases(*arguments: str | Path, cwd: Path = ROOT) -> Usage:
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--cuda-reports={folder}"]
        start = time.perf_counter()
        process = psutil.Popen([*command, *arguments], cwd=cwd, stdout=log, stderr=subprocess.STDOUT)
        marks: dict[int, int] = {}
        while process.poll() is None:
            marks |= high_water_marks(process)
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise Unavailable(f"pytest failed: {Path(log.name).read_text().strip()[-300:]}")
        tests = json.loads(Path(folder, "results.json").read_text())["tests"]
    assert all(test["outcome"] != "skipped" for test in tests)
    return Usage(seconds, sum(marks.values()), tests)


def high_water_marks(parent: psutil.Process) -> dict[int, int]:
    """Of pytest and its worker. A child that has not yet become another program only mirrors its parent."""
    marks = {}
    with suppress(psutil.Error, OSError, IndexError):
        workers = (child for child in parent.children() if "cuda_harness.worker.child" in child.cmdline())
        for process in (parent, *workers):
            status = Path(f"/proc/{process.pid}/status").read_text()
            marks[process.pid] = 1024 * int(status.split("VmHWM:")[1].split()[0])
    return marks
