"""A case's calls of its own host code."""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from cuda_harness.backends.buffer import Buffer, Bytes
from cuda_harness.backends.device import Device
from cuda_harness.backends.protocol import Pointer, relocated
from cuda_harness.build.program import HostFunction
from cuda_harness.build.signature import Parameter, Type
from cuda_harness.errors import OverBudget
from cuda_harness.example import call_arguments
from cuda_harness.example.arguments import Mismatch, pack, side_by_side
from cuda_harness.example.call_arguments import STREAM, OnHost
from cuda_harness.example.data import Data
from cuda_harness.example.extension_call import ExtensionCall, described_for_pytorch
from cuda_harness.example.geometry import program_for
from cuda_harness.example.host import Host
from cuda_harness.findings import Finding, Verdict
from cuda_harness.host import Library, Process
from cuda_harness.host.extension import ExtensionProcess
from cuda_harness.spec.case import CallSpec
from cuda_harness.spec.span import Span

_MARGIN = 4096
_MARGIN_BYTE = 0xFF


class Call(NamedTuple):
    spec: CallSpec
    function: HostFunction
    arguments: tuple[Any, ...]
    buffer_names: Sequence[str]
    gives_tensors: bool = False

    @property
    def locations(self) -> tuple[()]:
        return ()

    def __str__(self) -> str:
        describe = described_for_pytorch if self.gives_tensors else call_arguments.described
        arguments = (describe(each, self.buffer_names) for each in self.arguments)
        return f"{self.function.name}({', '.join(arguments)})"


class PackedCall(NamedTuple):
    parameters: list[Parameter]
    data: bytes
    pointers: tuple[Pointer, ...]


class HostCalls(Host):
    def __init__(self, data: Data) -> None:
        super().__init__(data)
        self.calls = [self._call(number, spec) for number, spec in enumerate(self.scope.case.calls)]
        self.program = replace(program_for(self.scope, ()), calls=tuple(call.function for call in self.calls))
        self._packed: list[PackedCall] = []

    def run(self, device: Device) -> None:
        library = Library.of(device.machine.compiled)
        is_extension = library.host_code.is_extension
        if not is_extension:
            self._packed = self._packed or [self.packed(call, library) for call in self.calls]
        if device.is_dry and any(
            call_arguments.depend_on_data(call.spec.args, call.arguments, self.buffer_names)
            for call in self.calls
        ):
            raise OverBudget("no data is made")
        # A solver may rightly take many turns at any size, and a sweep one for each element.
        most_launches = 100_000 + 2 * sum([buffer.array.size for buffer in device.buffers])
        process = (ExtensionProcess if is_extension else Process)(device, most_launches)
        with library.traces(device.machine).following(device), process:
            for call in self.calls:
                if process.is_running:
                    self._make(call, process, device)
            process.return_to_the_caller()

    def span_of(self, name: str) -> Span:
        named = (call for call in self.calls if call.function.name == name)
        return next(named, self.calls[0]).spec.function.span

    def packed(self, call: Call, library: Library) -> PackedCall:
        if library.host_code.is_extension:
            raise self.scope.error(
                call.spec.function.span, "a PyTorch extension cannot be exported as a program"
            )
        parameters = call_arguments.parameters_of(library.signature(call.function.number))
        try:
            return PackedCall(
                parameters, *pack(call_arguments.packable(call.arguments, parameters), parameters, "function")
            )
        except Mismatch as mismatch:
            shown = [each.view if isinstance(each, OnHost) else each for each in call.arguments]
            table = side_by_side(shown, parameters, self.buffer_names, mismatch.position, "function")
            raise self.scope.error(call.spec.args.span, f"{call.function.name}: {mismatch}", table) from None

    def _call(self, number: int, spec: CallSpec) -> Call:
        arguments = self.scope.evaluate(spec.args, self._lookup)
        function = HostFunction(
            number,
            self.scope.substitute(spec.function),
            call_arguments.own_types(arguments),
            len(spec.results),
        )
        return Call(spec, function, arguments, self.buffer_names)

    def _lookup(self, name: str) -> Any:
        return (
            self.view(name)
            if name in self.buffer_names
            else {"host": call_arguments.host, "stream": STREAM}[name]
        )

    def _make(self, call: Call, process: Process, device: Device) -> None:
        copies: dict[int, _HostCopy] = {}

        def start_of_copy(index: int) -> int:
            if index not in copies:
                copy = copies[index] = _HostCopy(device.buffers[index], device)
                process.runtime.memory.lent.append((copy.start, copy.start + copy.before.size))
            return copies[index].start

        process.runtime.memory.lent = []
        if isinstance(process, ExtensionProcess):
            call = call._replace(gives_tensors=True)
            ExtensionCall(call.spec, call.function.name, self.scope, process).make(
                call.arguments, start_of_copy
            )
        else:
            self._make_natively(call, process, device, start_of_copy)
        device.last_origin = call
        for copy in copies.values() if process.is_running else ():
            copy.hand_back(call, device)

    def _make_natively(
        self, call: Call, process: Process, device: Device, start_of_copy: Callable[[int], int]
    ) -> None:
        packed = self._packed[call.function.number]
        data = bytearray(relocated(packed.data, packed.pointers, device.machine.addresses))
        for argument, parameter in zip(call.arguments, packed.parameters, strict=True):
            if argument is STREAM:
                address = process.callers_stream()
            elif isinstance(argument, OnHost):
                address = start_of_copy(argument.view.index) + (argument.view.offset or 0)
            else:
                continue
            data[parameter.offset : parameter.offset + 8] = address.to_bytes(8, "little")
        process.runtime.deliver = partial(self._deliver, call, device)
        aligned = np.frombuffer(bytes(data), np.uint8).copy()
        process.call(f"__harness_{call.function.number}_call", aligned.ctypes.data, label=call.function.name)

    def _deliver(
        self, call: Call, device: Device, position: int, code: int, address: int, length: int
    ) -> None:
        buffer, type_ = (
            device.buffers[self.buffer_names.index(call.spec.results[position])],
            Type.decode(code),
        )
        returned, wanted = f"{call.function.name} returns {type_}", buffer.array.dtype
        if type_.is_pointer or not type_.itemsize:
            hint = (
                "A result is a number, a plain struct or a std::vector of them, or a pair or tuple of those."
            )
            raise self.scope.error(
                call.spec.function.span, returned.replace("struct<0 bytes>", "a class"), hint
            )
        raw = ctypes.string_at(address, length * type_.itemsize * type_.lanes)
        if type_.dtype and not wanted.names and wanted.kind != "c":
            values = np.frombuffer(raw, type_.dtype)
            if values.dtype != wanted and not np.can_cast(values.dtype, wanted):
                problem = f"{returned}, which {buffer.name} ({wanted.name}) cannot hold"
                raise self.scope.error(call.spec.function.span, problem, f"Declare it as {type_.dtype}.")
            raw = values.astype(wanted).tobytes()
        if len(raw) > buffer.raw.size:
            count, name = len(raw) // wanted.itemsize, call.function.name
            message = f"{name} returned {count} elements for {buffer.name}, which has {buffer.array.size}"
            device.report(Finding(Verdict.WRONG_VALUE, message, buffer=buffer.name))
        raw = raw[: buffer.raw.size]
        device.write(buffer, slice(0, len(raw)), np.frombuffer(raw, np.uint8))


class _HostCopy:
    """A buffer in pageable memory, between margins that show a write past either end."""

    def __init__(self, buffer: Buffer, device: Device) -> None:
        self._buffer = buffer
        self.before = device.read(buffer, slice(0, buffer.raw.size)).copy()
        self._memory: Bytes = np.pad(self.before, _MARGIN, constant_values=_MARGIN_BYTE)
        self.start = self._memory.ctypes.data + _MARGIN

    def hand_back(self, call: Call, device: Device) -> None:
        name, memory = self._buffer.name, self._memory
        device.update(self._buffer, self.before, memory[_MARGIN:-_MARGIN])
        for margin, side in ((memory[:_MARGIN], "before the start"), (memory[-_MARGIN:], "past the end")):
            if (margin != _MARGIN_BYTE).any():
                message = f"{call.function.name} wrote {side} of host({name})"
                device.report(Finding(Verdict.OUT_OF_BOUNDS_WRITE, message, buffer=name))
