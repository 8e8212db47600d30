"""What the supervisor can see of a worker that is stuck or dead: its phase and its output."""

import ctypes
import mmap
import os
import struct
import sys

from cuda_harness.backends.monitor import Monitor, Phase

_C_LIBRARY = ctypes.CDLL(None)
_OUTPUT_BYTES = 4000
_NUMBERS = {phase: number for number, phase in enumerate(Phase)}


class Status(Monitor):
    """The phase is in shared memory, which costs no system call. The output is a file opened to append."""

    _LAYOUT = struct.Struct("QII")
    SIZE = _LAYOUT.size

    def __init__(self, shared: int, output: int) -> None:
        self._memory = mmap.mmap(shared, self.SIZE)
        self._output = output
        self._count = 0

    def announce(self, phase: Phase, launch: int = 0) -> None:
        self._count += 1
        self._LAYOUT.pack_into(self._memory, 0, self._count, _NUMBERS[phase], launch)

    def read(self) -> tuple[int, Phase, int]:
        """The first number changes with every announcement."""
        count, phase, launch = self._LAYOUT.unpack_from(self._memory)
        return count, list(Phase)[phase], launch

    def take_output(self) -> str:
        sys.stdout.flush()
        _C_LIBRARY.fflush(None)
        if not (size := os.lseek(self._output, 0, os.SEEK_END)):
            return ""
        tail = os.pread(self._output, _OUTPUT_BYTES, max(0, size - _OUTPUT_BYTES))
        os.ftruncate(self._output, 0)
        return "...\n" * (size > _OUTPUT_BYTES) + tail.decode(errors="replace")
