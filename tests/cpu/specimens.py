"""Small kernels with one signature, compiled a file at a time and judged as any example is."""

import re
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from cuda_harness.backends.emulation import CpuBackend
from cuda_harness.backends.monitor import Monitor
from cuda_harness.build import Program
from cuda_harness.example.examiner import Examiner
from cuda_harness.example.request import Bounds, Request
from cuda_harness.spec import load_case
from tests.lab import failures

X = np.arange(256) + 1
_SPEC = """
source: {source}
inputs:
  x: int32[256] = np.arange(256) + 1
outputs:
  z: int32[256]
scratch:
  zeros: int32[256] = 0
  spare: int32[256]
launch:
  kernel: {kernel}
  grid: {run.grid}
  block: {run.block}
  shared: {run.shared}
  args: x, z, zeros, spare
expect:
  z[:{count}]: np.array({expected}, np.int64)
allow: [{run.allow}]
"""


class Run(NamedTuple):
    expected: object = ()
    """The first elements of `z`."""
    grid: int = 1
    block: int = 64
    shared: int = 0
    allow: str = ""


class Specimens:
    """Each `KERNEL(name)` of a file in kernels/. The lines that a finding should name end in `// <-`.

    To an example it is a back end that answers every program with the whole file's build.
    """

    lost = False

    def __init__(self, name, backend=None, arch=None):
        self.arch = arch
        self._backend = backend or CpuBackend()
        self.limits = self._backend.limits
        self.source = Path(__file__).with_name("kernels") / name
        self.marked_lines = {}
        for number, line in enumerate(self.source.read_text().splitlines(), 1):
            if start := re.match(r"KERNEL\((\w+)\)", line):
                marked = self.marked_lines[start[1]] = set()
            if line.endswith("// <-"):
                marked.add(number)

    @cached_property
    def builds(self):
        return self._backend.build(Program(self.source, tuple(self.marked_lines), arch=self.arch))

    def build(self, program):
        return self.builds

    def examine(self, kernel, run, **request):
        expected = np.ravel(run.expected).tolist()
        with TemporaryDirectory() as folder:
            spec = Path(folder, "case.yaml")
            fields = {"kernel": kernel, "run": run, "expected": expected, "count": len(expected)}
            spec.write_text(_SPEC.format(source=self.source, **fields))
            case = load_case(spec)
            return Examiner(case, case.variants[0], 0, self, Monitor()).examine(Request({}, **request))

    def assert_passes(self, kernel, run):
        reply = self.examine(kernel, run)
        assert (failures(reply), reply.skipped) == ([], None), reply
        return reply

    def assert_finds(self, verdict, kernel, run):
        reply = self.examine(kernel, run)
        assert reply.verdict == verdict, reply
        findings = [finding for finding in failures(reply) if finding.verdict == verdict]
        assert {at.line for finding in findings for at in finding.locations} == self.marked_lines[kernel], (
            reply
        )
        return findings[0]


def failures_on_gpu(name, runs, arch=None, screening=False):
    """`screening` takes the values from that build. It opens a context, so it needs a process of its own."""
    from cuda_harness.backends.gpu import Gpu, GpuBackend

    device = Gpu()
    try:
        specimens = Specimens(name, GpuBackend(device), arch)
        replies, request = {}, {}
        if screening:
            specimens.builds.main = specimens.builds.bounds_checker(screening=True)
            request = {"bounds": Bounds.OFF, "races": False}
        for kernel, run in runs.items():
            print(kernel, flush=True)  # The last name is that of a kernel that hangs.
            replies[kernel] = specimens.examine(kernel, run, **request)
        return {kernel: repr(reply) for kernel, reply in replies.items() if reply.verdict != "pass"}
    finally:
        device.context.pop()
