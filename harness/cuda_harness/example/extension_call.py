"""One call of a PyTorch extension: the case's buffers as its tensors, and its results as outputs."""

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from cuda_harness.backends.buffer import Buffer
from cuda_harness.example.call_arguments import STREAM, OnHost
from cuda_harness.example.data import assign
from cuda_harness.example.dtypes import Array, DType
from cuda_harness.example.views import BufferView
from cuda_harness.findings import Finding, Verdict
from cuda_harness.host.extension import BadCall, ExtensionProcess, UnknownFunction
from cuda_harness.host.tensors import SCALAR_TYPES, Tensor
from cuda_harness.spec import Scope
from cuda_harness.spec.case import CallSpec
from cuda_harness.spec.span import did_you_mean

_MOST_NAMES = 20


class _Kind(IntEnum):
    """Of `Words` in build/pytorch/calling.inc."""

    NONE = 0
    BOOL = 1
    INTEGER = 2
    FLOAT = 3
    STRING = 4
    LIST = 5
    TENSOR = 6
    STREAM = 7


class ExtensionCall:
    def __init__(self, spec: CallSpec, name: str, scope: Scope, process: ExtensionProcess) -> None:
        self._spec, self._name, self._scope = spec, name, scope
        self._process, self._device = process, process.device

    def make(self, arguments: Sequence[Any], start_of_copy: Callable[[int], int]) -> None:
        """`start_of_copy` gives a buffer's address in host memory, by its index."""
        self._start_of_copy = start_of_copy
        head = self._device.is_dry, self._process.callers_stream(), len(self._spec.results)
        self._process.runtime.deliver = self._deliver
        try:
            words = np.array([*head, *self._words(self._name), *self._words(arguments)], np.int64)
            self._process.call("harness_call_extension", words.ctypes.data, label=self._name)
        except UnknownFunction as unknown:
            listed = ", ".join(unknown.known[:_MOST_NAMES]) or "none"
            hint = f"{did_you_mean(self._name, unknown.known)}By their bound or C++ names, it has {listed}."
            problem = f"the extension has no function {self._name!r}"
            raise self._spec.function.span.error(problem, hint) from None
        except BadCall as bad:
            problem = f"cannot call {self._name!r}: {bad.problem}"
            raise self._scope.error(self._spec.args.span, problem, bad.hint) from None

    def _words(self, value: Any) -> Iterator[int]:
        if isinstance(value, OnHost):
            yield from self._tensor(value.view, self._start_of_copy(value.view.index), is_on_the_device=False)
        elif isinstance(value, BufferView) and value.offset is not None:
            yield from self._tensor(value, self._device.machine.addresses[value.index], is_on_the_device=True)
        elif isinstance(value, np.generic | np.ndarray) and not value.ndim:
            yield from self._words(value.item())
        elif isinstance(value, list | tuple):
            yield from (_Kind.LIST, len(value), *(word for item in value for word in self._words(item)))
        else:
            yield from _plain_words(value)

    def _tensor(self, view: BufferView, start: int, is_on_the_device: bool) -> Iterator[int]:
        buffer, offset = self._device.buffers[view.index], view.offset or 0
        strides = [stride // view.itemsize for stride in view.strides]
        if any(each < 0 or each % view.itemsize for each in (*view.strides, offset)):
            raise BadCall(f"no tensor can have the strides of this view of {buffer.name}")
        if not view.size:  # NumPy gives it strides of 0.
            strides = [int(np.prod(np.maximum(view.shape[axis + 1 :], 1))) for axis in range(view.ndim)]
        yield from (_Kind.TENSOR, is_on_the_device, start, buffer.raw.size, _scalar_type(view.dtype))
        yield from (offset // view.itemsize, view.ndim, *view.shape, view.ndim, *strides)

    def _deliver(self, position: int, is_a_number: int, layout: int, _: int) -> None:
        name = self._spec.results[position]
        buffer = next(each for each in self._device.buffers if each.name == name)
        if not layout:
            return self._refuse("no tensor", buffer)
        tensor = Tensor(self._process.runtime, layout)
        dtype = buffer.array.dtype if is_a_number else tensor.dtype
        if (tensor.shape or (1,), dtype) != (buffer.array.shape, buffer.array.dtype):
            return self._refuse(_type_text(dtype, tensor.shape), buffer)
        self._process.use_as_the_caller(tensor)
        if not self._device.is_dry and tensor.span_bytes:
            self._store(tensor, buffer)
        return None

    def _store(self, tensor: Tensor, buffer: Buffer) -> None:
        data, written = tensor.read()
        values = np.ascontiguousarray(tensor.elements(data)).view(tensor.dtype)[..., 0]
        result = np.empty_like(buffer.array)
        assign(result, values, lambda problem: BadCall(f"its result {problem}"))
        raw, whole = result.ravel("K").view(np.uint8), slice(0, buffer.raw.size)
        if isinstance(written, np.ndarray):
            written = _in_order_of(buffer.array, tensor.elements(written))
            if buffer.unwritten:  # Its own poison tells these bytes from a copy of other unwritten ones.
                raw = np.where(written, raw, self._device.read(buffer, whole))
        self._device.write(buffer, whole, raw, written)

    def _refuse(self, returned: str, buffer: Buffer) -> None:
        wanted = _type_text(buffer.array.dtype, buffer.array.shape)
        message = f"{self._name} returned {returned} for {buffer.name}, which is {wanted}"
        self._device.report(Finding(Verdict.WRONG_VALUE, message, buffer=buffer.name))
        self._device.has_ended = True


def described_for_pytorch(argument: Any, names: Sequence[str]) -> str:
    """A view is more than the pointer that it would be in C++."""
    if isinstance(argument, list | tuple):
        return f"[{', '.join(described_for_pytorch(each, names) for each in argument)}]"
    if isinstance(argument, OnHost):
        return f"host({described_for_pytorch(argument.view, names)})"
    if not isinstance(argument, BufferView) or argument.whole is None or argument.offset is None:
        return f"{getattr(argument, '__name__', argument)!s:.40}"
    name, size = names[argument.index], argument.itemsize
    if (argument.shape, argument.strides) == (argument.whole.shape, argument.whole.strides):
        return name
    strides = [stride // size for stride in argument.strides]
    return f"{name}.as_strided({list(argument.shape)}, {strides}, {argument.offset // size})"


def _plain_words(value: Any) -> tuple[int, ...]:
    if value is None:
        return (_Kind.NONE,)
    if value is STREAM:
        return (_Kind.STREAM,)
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return _Kind.BOOL if isinstance(value, bool) else _Kind.INTEGER, value
    if isinstance(value, float):
        return _Kind.FLOAT, int(np.float64(value).view(np.int64))
    if isinstance(value, str):
        return _Kind.STRING, len(value.encode()), *value.encode()
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return _Kind.INTEGER, _scalar_type(np.dtype(value))
    if isinstance(value, np.ndarray):
        hint = "Declare it under `inputs`, with the expression as its fill."
        raise BadCall("a tensor must be a buffer, or a view of one such as x[:, 3:] or x.T", hint)
    raise BadCall(f"an extension cannot be given {value!r:.40}")


def _scalar_type(dtype: DType) -> int:
    if dtype not in SCALAR_TYPES:
        raise BadCall(f"PyTorch has no dtype like {dtype}")
    return SCALAR_TYPES[dtype]


def _in_order_of(array: Array, bytes_of_elements: Array) -> Array:
    if not array.flags.c_contiguous:
        bytes_of_elements = np.moveaxis(bytes_of_elements.T, 0, -1)
    return bytes_of_elements.ravel()


def _type_text(dtype: DType, shape: Sequence[int]) -> str:
    return f"{dtype.name}{list(shape)}"
