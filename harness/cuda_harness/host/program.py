"""A whole program with its own `main`, run once."""

import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

from cuda_harness.backends.buffer import Buffer
from cuda_harness.backends.cpu import CpuMachine
from cuda_harness.backends.device import Device
from cuda_harness.backends.modules import Modules
from cuda_harness.backends.monitor import Monitor, Phase
from cuda_harness.backends.protocol import Builds, Conditions, Footprint, Launch, Machine
from cuda_harness.build import Program
from cuda_harness.errors import CaseError
from cuda_harness.findings import Check, Finding, Verdict
from cuda_harness.host.process import Process
from cuda_harness.host.pycuda import ScriptProcess
from cuda_harness.host.weighing import Weigher

_POISON = 0xFF
_MAPPED_POISON = 0xFB
"""What host code writes there is known only by its differing from this, and it may well write -1."""
_STEPS_PER_BLOCK = 2**35
"""About a minute. A block that takes more is an endless loop."""


class ProgramRun(Device):
    """`tell` gets each finding as it is made, so that it stands where it belongs in the program's output."""

    def __init__(self, machine: Machine, builds: Builds, tell: Callable[[Finding], None]) -> None:
        machine.begin((), _POISON, Conditions(None, _STEPS_PER_BLOCK))
        super().__init__(machine, builds, (), Monitor(), Phase.LAUNCH)
        self._tell = tell
        self._weigher = None
        if isinstance(machine, CpuMachine | Modules) and Check.UNINITIALIZED in machine.checks:
            self._weigher = Weigher(machine)
        self._allocated: list[Buffer] = []

    def run(self, arguments: Sequence[str]) -> int:
        """Returns its exit status."""
        words = (ctypes.c_char_p * (len(arguments) + 1))(*map(os.fsencode, arguments))
        process = Process(self, is_a_program=True)
        process.runtime.memory.mapped_poison = _MAPPED_POISON
        if not process.library.defines("main"):
            raise CaseError(
                "the program has no main. To test a kernel or its launcher, try `cuda-harness new`."
            )
        with process:
            process.call("main", len(arguments), ctypes.addressof(words))
        return process.status

    def run_script(self, script: Program, arguments: Sequence[str]) -> int:
        """Returns its exit status."""
        sys.argv = list(arguments)
        process = ScriptProcess(self, script, is_a_program=True)
        process.stand_in.memory.mapped_poison = _MAPPED_POISON
        with process:
            return process.status

    def allocate(self, buffer: Buffer) -> int:
        self._allocated = [*(each for each in self._allocated if not each.is_freed), buffer]
        return super().allocate(buffer)

    def run_kernel(self, launch: Launch, footprints: list[Footprint] | None) -> list[Finding]:
        if self._weigher is None:
            return super().run_kernel(launch, footprints)
        compiled = self.machine.compiled
        variables = (
            self.variable(name)[0]
            for name, each in compiled.symbols.items()
            if each.name in compiled.mutable_variables
        )
        return self._weigher.launch(launch, footprints, [*self._allocated, *variables])

    def report(self, finding: Finding) -> None:
        is_echo = finding.verdict is Verdict.UNINITIALIZED_READ and any(
            each.verdict is Verdict.OUT_OF_BOUNDS_WRITE and each.buffer == finding.buffer
            for each in self.findings
        )
        count = len(self.findings)
        super().report(replace(finding, noted=True) if is_echo else finding)
        for new in self.findings[count:]:
            self._tell(new)
