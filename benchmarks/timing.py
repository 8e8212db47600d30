"""Timing commands, in this checkout and in that of the release which the targets refer to."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.workloads import ROOT
from cuda_harness.errors import Unavailable

RELEASE = "10a8c51"


class Times(NamedTuple):
    wall: float
    processor: float


@contextmanager
def release_checkout() -> Iterator[Path]:
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise Unavailable(f"this clone lacks the commit {RELEASE}")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "x", "-C", folder], input=archive.stdout, check=True)
        yield Path(folder)


def timed_pytest(*arguments: str | Path, checkout: Path = ROOT, cache: str | None = None) -> Times:
    """With the plugin of that checkout."""
    own = () if checkout == ROOT else ("-p", "no:cuda_harness.plugin")
    with tempfile.TemporaryDirectory() as reports:
        flags = "-p", "no:cacheprovider", *own, f"--cuda-reports={reports}"
        return timed(sys.executable, "-m", "pytest", *flags, *arguments, cwd=checkout, cache=cache)


def timed(*command: str | Path, cwd: Path = ROOT, cache: str | None = None) -> Times:
    def processor() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    # An installed package has its bytecode, so a checkout may keep some too.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | ({"XDG_CACHE_HOME": cache} if cache else {})
    start, used = time.perf_counter(), processor()
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise Unavailable(f"{Path(command[0]).name} failed: {(result.stdout + result.stderr).strip()[-300:]}")
    return Times(time.perf_counter() - start, processor() - used)
