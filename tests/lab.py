"""Writing a case and running it on a real worker, without pytest in between."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import pytest

from cuda_harness.example.request import Request
from cuda_harness.runner import Runner, Settings
from cuda_harness.runner.recovery import RestartingWorker
from cuda_harness.spec import load_case
from cuda_harness.worker.channel import Test

TIMEOUT = 1.0
STAND_IN = Path(__file__).with_name("stand_in") / "site"
"""While this is on Python's path, new processes have the stand-in for a GPU."""
BUILT_WHOLE = {"accesses.cu", "data.cu", "guided.cu", "idle.cu", "judged.cu", "plumbing.cu", "rounded.cu"}
"""One compile serves all their kernels but the templates."""
_PLAIN_KERNEL = re.compile(r"(?<!>\n)^(?:KERNEL\(|__global__ void )([a-z]\w*)", re.M)


def is_on_the_stand_in(backend):
    return backend == "gpu" and str(STAND_IN) in sys.path


def timeout(backend):
    return 20 * TIMEOUT if is_on_the_stand_in(backend) else TIMEOUT


class Runners:
    """Starting a worker takes longer than most searches here, so tests with like settings share one."""

    def __init__(self):
        self._runners = {}

    def with_settings(self, **settings):
        settings = Settings(**settings)
        runner = self._runners.setdefault(repr(replace(settings, at=None, seed=0)), Runner(settings))
        runner._settings = settings
        return runner

    def close(self):
        for each in self._runners.values():
            each.close()


class Lab:
    def __init__(self, folder, backend, worker, runners):
        self.folder = folder
        self.backend = backend
        self.worker = worker
        self._runners = runners

    def case(self, spec, source, reference=None):
        """`source` is CUDA text, or a path: tests that share a path and kernels share a compile."""
        if not isinstance(source, Path):
            (self.folder / "kernel.cu").write_text(dedent(source))
            source = Path("kernel.cu")
        if reference:
            (self.folder / "reference.py").write_text(dedent(reference))
        (self.folder / "case.yaml").write_text(f"{dedent(spec)}\nsource: {source}\n")
        case = load_case(self.folder / "case.yaml")
        if source.name in BUILT_WHOLE and case.launches:
            return replace(case, built_together=tuple(_PLAIN_KERNEL.findall(source.read_text())))
        return case

    def examine(self, case, sizes=None, seed=0, **request):
        """One example of the first variant."""
        self._skip_what_needs_hardware(case)
        test = Test(case, case.variants[0], seed)
        return RestartingWorker(self.worker, test).examine(Request(sizes or {}, **request))

    def search(self, case, variant=0, **settings):
        """A whole test."""
        self._skip_what_needs_hardware(case)
        settings = {"timeout": timeout(self.backend)} | settings
        runner = self._runners.with_settings(backend=self.backend, **settings)
        return runner.run(case, case.variants[variant], case.name, reproduce="pytest")

    def _skip_what_needs_hardware(self, case):
        if case.calls and not case.source.is_a_script and is_on_the_stand_in(self.backend):
            pytest.skip("needs a GPU: C++ as it ships calls NVIDIA's runtime, which takes no stand-in driver")


def failures(reply):
    return [finding for finding in reply.findings if not finding.noted]


def line_of(source, text):
    """The number of the one line that holds `text`."""
    (number,) = (n for n, line in enumerate(source.read_text().splitlines(), 1) if text in line)
    return number
