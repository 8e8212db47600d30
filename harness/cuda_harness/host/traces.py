"""Which lines of host code have run, and what they compared. The structure mirrors build/host/trace.cpp."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from cuda_harness.backends.coverage import Lines, left_unchanged
from cuda_harness.backends.decisions import DecisionTable
from cuda_harness.backends.device import Device
from cuda_harness.build import Compiled
from cuda_harness.build.host.blocks import blocks_of

_NOT_RUN, _RUN = 1, 2


class _Trace(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint64) for name in ("start", "size", "marks", "has_news"))


class Traces:
    """Of one library, which lies at `start`, for as long as one machine runs its kernels."""

    def __init__(self, loader: ctypes.CDLL, compiled: Compiled, start: int) -> None:
        self._trace = _Trace.in_dll(loader, "harness_trace")
        self._table = DecisionTable(loader)
        self._start = start
        self._blocks = blocks_of(compiled)
        self._marks = np.zeros(max((block.stop for block in self._blocks), default=0), np.uint8)
        for block in self._blocks:
            self._marks[block.start : block.stop] = _NOT_RUN
        self._lines = Lines(
            frozenset(at for each in self._blocks if not each.has_a_twin for at in each.lines)
        )

    @contextmanager
    def following(self, device: Device) -> Iterator[None]:
        """Gives it the lines of every run so far, and in a study this run's decisions."""
        trace = self._trace
        trace.start, trace.size, trace.marks = self._start, self._marks.size, self._marks.ctypes.data
        with ExitStack() as stack:
            stack.callback(self._finish, device)
            if device.decisions is not None:
                stack.enter_context(self._table.noting(device.decisions))
                stack.enter_context(left_unchanged(self._marks))
            yield

    def _finish(self, device: Device) -> None:
        if self._trace.has_news:
            run = frozenset(
                at for each in self._blocks if self._marks[each.start] == _RUN for at in each.lines
            )
            self._lines |= Lines(run, run)
        self._trace.size = self._trace.has_news = 0
        device.host_lines = self._lines
