"""What the plugin costs a pytest run that has nothing to do with it."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.row import Row, at_most


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_sum.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
        pairs = [(_seconds(folder), _seconds(folder, "-p", "no:cuda_harness.plugin")) for _ in range(15)]
    slowdown = 100 * (median(ours / bare for ours, bare in pairs) - 1)
    detail = f"{1000 * median(bare for _, bare in pairs):.0f} ms without it"
    yield at_most("the plugin's cost to a run of one plain test", slowdown, 5, "%", detail)


def _seconds(folder: str, *arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "pytest", *arguments], cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - start
