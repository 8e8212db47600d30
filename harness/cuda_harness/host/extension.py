"""One run of a PyTorch extension, and the answers to what build/pytorch/stand_in.cpp asks."""

import ctypes
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from cuda_harness.backends.buffer import bytes_at
from cuda_harness.backends.device import Device
from cuda_harness.backends.faults import Region
from cuda_harness.backends.protocol import Footprint, Use
from cuda_harness.errors import OverBudget, Unsupported
from cuda_harness.findings import Verdict
from cuda_harness.host.calls.table import answers
from cuda_harness.host.process import Process
from cuda_harness.host.runtime import CallFailed, Runtime
from cuda_harness.host.streams import Operation, Stream
from cuda_harness.host.tensors import Tensor
from cuda_harness.ptx import demangled

_OF_PYTORCH = re.compile(r"_ZNK?(?:2at|3c10|5torch)|(?:aoti_)?torch_")
_MOST_DRY_BYTES = 1 << 22
"""Of one tensor. An operator on more has work of its own, which grows with the sizes."""


class BadCall(Exception):
    """The case's call does not fit the extension."""

    def __init__(self, problem: str, hint: str = "") -> None:
        self.problem, self.hint = problem, hint


class UnknownFunction(Exception):
    def __init__(self, known: list[str]) -> None:
        self.known = known


class ExtensionProcess(Process):
    def __init__(self, device: Device, most_launches: float) -> None:
        super().__init__(device, most_launches)
        self.device = device
        self._callers_stream = Stream("PyTorch's current stream", is_blocking=False)

    def call(self, function: str, first: int = 0, second: int = 0, label: str = "") -> None:
        """What is wrong with the call is raised at once, so that the caller knows which one it was."""
        super().call(function, first, second, label)
        if isinstance(problem := self._problem, BadCall | UnknownFunction):
            self._problem = None
            raise problem

    def use_as_the_caller(self, tensor: Tensor) -> None:
        operation = Operation("the caller's later work", None, self._callers_stream)
        self.runtime.streams.enqueue(operation, tensor.footprints(Use.READ))

    def _lack(self, function: str) -> Exception:
        if _OF_PYTORCH.match(function):
            return _lacking(self.runtime, demangled([function])[0].partition("(")[0])
        return super()._lack(function)


@answers("harness_read_tensor")
def read_tensor(runtime: Runtime, layout: int, mirror: int, stream: int, operator: int) -> None:
    tensor = Tensor(runtime, layout)
    with _in_the_name_of(f"at::{_text(operator)}", runtime):
        footprints = _enqueue(runtime, tensor, Use.READ, stream)
        target = bytes_at(mirror or 1, tensor.span_bytes)
        if runtime.device.is_dry:
            if tensor.span_bytes > _MOST_DRY_BYTES:
                need_data(runtime)
            target.fill(0)
            return
        target[:], written = tensor.read()
        if isinstance(written, np.ndarray) and not tensor.elements(written).all():
            region = Region.of(footprints[0].buffer)
            message = f"{runtime.call} reads elements of {region.name} that nothing has written{region.aside}"
            runtime.report(Verdict.UNINITIALIZED_READ, message, runtime.site, region.name)


@answers("harness_write_tensor")
def write_tensor(runtime: Runtime, layout: int, mirror: int, stream: int, operator: int) -> None:
    tensor = Tensor(runtime, layout)
    with _in_the_name_of(f"at::{_text(operator)}", runtime):
        footprints = _enqueue(runtime, tensor, Use.WRITE, stream)
        if runtime.device.is_dry:
            if not all(each.buffer.is_absent for each in footprints):  # Kernels would go by stale data.
                need_data(runtime)
        elif tensor.span_bytes:
            tensor.write(bytes_at(mirror, tensor.span_bytes))


@answers("harness_tensor_result")
def take_tensor(runtime: Runtime, position: int, is_a_number: int, layout: int) -> None:
    with _in_the_name_of("the caller", runtime):
        runtime.deliver(position, is_a_number, layout, 1)


@answers("harness_needs_data")
def need_data(runtime: Runtime) -> None:
    raise OverBudget("an operator of PyTorch needs the data")


@answers("harness_lacks")
def refuse(runtime: Runtime, what: int) -> None:
    raise _lacking(runtime, _text(what))


@answers("harness_unknown_function")
def refuse_name(runtime: Runtime, names: int) -> None:
    raise UnknownFunction(list(dict.fromkeys(_text(names).splitlines())))


@answers("harness_bad_call")
def refuse_call(runtime: Runtime, problem: int, hint: int) -> None:
    raise BadCall(_text(problem), _text(hint))


def _enqueue(runtime: Runtime, tensor: Tensor, use: Use, stream: int) -> list[Footprint]:
    footprints = tensor.footprints(use)
    if footprints:
        runtime.enqueue(runtime.stream(stream), footprints)
    return footprints


@contextmanager
def _in_the_name_of(user: str, runtime: Runtime) -> Iterator[None]:
    """PyTorch has no error to return, so a failure ends the run."""
    runtime.call = user
    try:
        yield
    except CallFailed:
        runtime.device.has_ended = True
        raise


def _lacking(runtime: Runtime, what: str) -> Unsupported:
    where = f", at {runtime.site}" if runtime.site.locations else ""
    return Unsupported(f"the stand-in for PyTorch's CUDA half lacks {what}{where}")


def _text(address: int) -> str:
    return ctypes.string_at(address).decode(errors="replace")
