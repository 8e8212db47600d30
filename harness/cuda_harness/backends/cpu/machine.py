"""The CPU back end's side of the `Machine` protocol."""

import ctypes
import struct
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from cuda_harness.backends.cpu import native
from cuda_harness.backends.cpu.abi import FIRST_FRAME, FIRST_VARIABLE, address, read_records
from cuda_harness.backends.cpu.wording import Wording
from cuda_harness.backends.protocol import Allowance, Buffer, Launch
from cuda_harness.build import Compiled
from cuda_harness.errors import OverBudget, Unsupported
from cuda_harness.findings import Check, Finding

# HostBuffer and LaunchRequest of runtime/launch.c.
_HOST_BUFFER = struct.Struct("<4Q")
_LAUNCH_REQUEST = struct.Struct("<2Q9I")
_NO_LIMIT = 1 << 62


class _Status(IntEnum):
    FINISHED = 0
    OVER_BUDGET = 1
    OUT_OF_MEMORY = 2


class CpuMachine:
    """Runs debug PTX on the host's arrays, in place. A process runs one pass at a time."""

    checks = frozenset({Check.BOUNDS, Check.RACES, Check.BARRIERS, Check.UNINITIALIZED})
    _current: ClassVar["CpuMachine | None"] = None

    def __init__(self, compiled: Compiled) -> None:
        self._runtime = native.runtime()
        self._library, self._manifest = native.load_program(compiled)
        self._program = ctypes.byref(ctypes.c_char.in_dll(self._library, "harness_program"))
        self._launch_steps = ctypes.c_uint64.in_dll(self._runtime, "harness_steps")
        self._record_count = ctypes.c_uint32.in_dll(self._runtime, "harness_record_count")
        self._kernels = {name: number for number, name in enumerate(compiled.kernels)}
        self._symbols = {
            name: FIRST_VARIABLE + self._manifest.variables.index(variable.name)
            for name, variable in compiled.symbols.items()
        }
        self._first_buffer = FIRST_VARIABLE + len(self._manifest.variables)
        self._buffers: Sequence[Buffer] = ()
        self._allowance = Allowance(None, _NO_LIMIT)
        self.steps = 0

    def begin(
        self, buffers: Sequence[Buffer], symbols: Mapping[str, bytes], poison: int, allowance: Allowance
    ) -> None:
        if self._first_buffer + len(buffers) > FIRST_FRAME:
            raise Unsupported(f"the CPU back end holds at most {FIRST_FRAME} buffers and variables")
        CpuMachine._current = self
        self._buffers, self._allowance, self.steps = buffers, allowance, 0
        self._addresses = [address(self._first_buffer + index) for index in range(len(buffers))]
        for buffer in buffers:
            buffer.make_writable()
        described = b"".join(
            _HOST_BUFFER.pack(
                buffer.array.ctypes.data, buffer.array.nbytes, buffer.is_input, buffer.unwritten
            )
            for buffer in buffers
        )
        stray_byte = -1 if allowance.stray_byte is None else allowance.stray_byte
        _check(self._runtime.harness_begin(self._program, described, len(buffers), poison, stray_byte))
        for name, value in symbols.items():
            self._runtime.harness_set_variable(self._symbols[name], value, ctypes.c_uint64(len(value)))

    def launch(self, launch: Launch) -> list[Finding]:
        if CpuMachine._current is not self:
            raise RuntimeError("launch without begin, or after another machine's begin")
        status = self._runtime.harness_launch(self._request(launch))
        self.steps += self._launch_steps.value
        _check(status)
        if not self._record_count.value:
            return []
        dynamic_shared = self._manifest.dynamic_shared[self._kernels[launch.kernel]]
        wording = Wording(launch, self._buffers, self._manifest, dynamic_shared, self._allowance.per_block)
        return wording.findings(read_records(self._runtime, self._record_count.value))

    def download(self) -> None:
        """The host's arrays are always current."""

    def upload(self, changed: Mapping[int, NDArray[np.bool_]]) -> None:
        for index, mask in changed.items():
            self._runtime.harness_mark_written(self._first_buffer + index, mask.tobytes())

    def _request(self, launch: Launch) -> bytes:
        parameters = launch.parameters_for(self._addresses)
        total, per_block = self._allowance.total, min(self._allowance.per_block, _NO_LIMIT)
        left = _NO_LIMIT if total is None else min(max(total - self.steps, 0), _NO_LIMIT)
        kernel = self._kernels[launch.kernel]
        header = _LAUNCH_REQUEST.pack(
            left, per_block, kernel, *launch.grid, *launch.block, launch.shared, len(parameters)
        )
        return header + parameters


def _check(status: int) -> None:
    if status == _Status.OVER_BUDGET:
        raise OverBudget("it needs more steps than the CPU back end's budget")
    if status == _Status.OUT_OF_MEMORY:
        raise OverBudget("the CPU back end's checks need more memory than there is")
