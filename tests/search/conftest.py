"""A stand-in for a kernel: it fails wherever a Python condition says so."""

from dataclasses import dataclass, field, replace
from math import prod
from typing import NamedTuple

import pytest

from cuda_harness.search import THOROUGH, Axis, Budget, Origin, Probe, Problem, Result, search

OVERHEAD = 500_000
BUDGET = Budget(work=2 * 10**9, example_work=10**8, memory=2**30, builds=8, draws=10)


class Run(NamedTuple):
    sizes: tuple
    origin: Origin
    thorough: bool
    failed: bool


@dataclass
class Pretend:
    ranges: dict
    bug: str = "False"
    """Its value, where true, is the bug's key."""
    require: str = "True"
    excused: str = "False"
    refused: str = "False"
    skipped: str = "False"
    build: str = "None"
    nbytes: str | None = None
    measures: tuple = ()
    failure_work: int | None = None
    needs_thorough: bool = False
    runs: list = field(default_factory=list)
    _compiled: dict = field(default_factory=dict)

    def value(self, expression, sizes):
        if expression not in self._compiled:
            self._compiled[expression] = eval(f"lambda {', '.join(self.ranges)}: {expression}")
        return self._compiled[expression](*sizes)

    def probe(self, sizes):
        if not self.value(self.require, sizes):
            return None
        nbytes = self.value(self.nbytes, sizes) if self.nbytes else 4 * prod(sizes)
        measures = {text: self.value(text, sizes) for text in self.measures}
        refused, build = self.value(self.refused, sizes), self.value(self.build, sizes)
        return Probe(nbytes, OVERHEAD + nbytes, measures, refused, build)

    def run(self, sizes, origin, thorough):
        assert all(size in values for size, values in zip(sizes, self.ranges.values(), strict=True))
        probe = self.probe(sizes)
        skipped = self.value(self.skipped, sizes)
        shows = not skipped and (thorough or not self.needs_thorough)
        bug = "refused" if probe.refused else (shows and self.value(self.bug, sizes)) or None
        self.runs.append(Run(sizes, origin, thorough, bug is not None))
        work = OVERHEAD if probe.refused else probe.work * (THOROUGH if thorough else 1)
        excused = bool(bug and self.value(self.excused, sizes))
        work = self.failure_work if bug and self.failure_work else work
        return Result(bug, work, excused, needs_thorough=self.needs_thorough, skipped=skipped)

    def search(self, seed=0, first=(), sweep=True, **budget):
        axes = [Axis(name, values) for name, values in self.ranges.items()]
        strides, limits = frozenset({4, 16, 32, 256}), frozenset({1024, 65535, 2**31})
        problem = Problem(axes, strides, limits, self.probe, self.run)
        found = search(problem, replace(BUDGET, **budget), seed=seed, first=first, sweep=sweep)
        return replace(found, pattern=found.pattern and str(found.pattern))

    @property
    def sizes_run(self):
        return {run.sizes for run in self.runs}


@pytest.fixture(scope="session")
def pretend():
    return Pretend
