"""What a far example takes, and how many more lines a test reaches with guidance."""

import os
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.process import high_water_marks
from benchmarks.row import Row, at_most
from benchmarks.workloads import ROOT, last_variant
from cuda_harness.example.request import Request, Study
from cuda_harness.findings import Verdict
from cuda_harness.runner import Runner, Settings
from cuda_harness.runner.environment import open_backend
from cuda_harness.spec import load_case

_FAR_EXAMPLES = 100


def measure_far_example() -> Iterator[Row]:
    test = last_variant("benchmarks/cases/wide_rows")
    _, worker = open_backend(Settings(backend="cpu"))
    with closing(worker):
        for count in range(_FAR_EXAMPLES + 1):
            reply = worker.examine(
                test, Request({"rows": 70001 - count, "cols": 70001}, study=Study.ADDRESSING)
            )
            assert reply.verdict is Verdict.PASS and not reply.dropped
            if not count:  # That one compiled.
                start = time.perf_counter()
        milliseconds = (time.perf_counter() - start) / _FAR_EXAMPLES * 1000
        (peak,) = (peak for pid, peak in high_water_marks(psutil.Process()).items() if pid != os.getpid())
    detail = f"the whole worker; {milliseconds:.1f} ms for each"
    yield at_most("peak memory of far examples with 39 GB of buffers", peak / 10**6, 200, " MB", detail)


def measure_lines(folder: Path) -> Iterator[Row]:
    """Of each case's last variant, in the quick profile on the CPU."""
    for spec in sorted((ROOT / folder).rglob("*case.yaml")):
        case, counts = load_case(spec), []
        for guided in (False, True):
            with closing(Runner(Settings(backend="cpu", guided=guided))) as runner:
                record = runner.run(case, case.variants[-1], case.name, reproduce="")
            counts.append(sum(len(file.run) for file in (record.coverage or {}).values()))
        yield Row(
            f"lines that {case.name} reaches",
            f"{counts[1]}, and {counts[0]} without guidance ({record.outcome})",
        )
