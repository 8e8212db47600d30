"""An example's launches and symbols, packed for a machine."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from cuda_harness.backends.protocol import Buffer, Launch
from cuda_harness.build import Compiled
from cuda_harness.example.arguments import Mismatch, describe, pack, pack_by_value, side_by_side
from cuda_harness.example.data import Data, assign, unwrap
from cuda_harness.example.dtypes import read_only
from cuda_harness.example.geometry import Geometry, dim3
from cuda_harness.example.views import BufferView
from cuda_harness.spec.builtins import Struct
from cuda_harness.spec.case import LaunchSpec
from cuda_harness.spec.expression import Expression
from cuda_harness.spec.span import Span

_YIELD_HINT = "Yield dict(kernel=..., grid=..., block=..., args=(...)), and perhaps shared=... too."


class NewKernel(Exception):
    """A launch loop named a kernel that the build lacks. The example starts again with it."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


class Call(msgspec.Struct, frozen=True):
    geometry: Geometry
    launch: Launch
    arguments: tuple[Any, ...]
    buffer_names: Sequence[str]

    def __str__(self) -> str:
        arguments = (describe(argument, self.buffer_names) for argument in self.arguments)
        return f"{self.geometry}({', '.join(arguments)})"


class LoopBuffers:
    """What a launch loop gets as `buffers`: `b.cost`, or `b["cost"]`."""

    def __init__(self, buffers: Sequence[Buffer]) -> None:
        for index, buffer in enumerate(buffers):
            array = read_only(buffer.array) if buffer.is_input else buffer.array
            vars(self)[buffer.name] = BufferView.of(array, index)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __setattr__(self, name: str, value: Any) -> None:
        """`b.count = 0` writes to the buffer, instead of silently replacing it."""
        getattr(self, name)[...] = value


class Script:
    """What to launch on one kind of data."""

    def __init__(
        self, data: Data, planned: Sequence[tuple[LaunchSpec, Geometry]], compiled: Compiled
    ) -> None:
        self._data = data
        self._scope = scope = data.scope
        self._compiled = compiled
        self._names = list(scope.case.buffers)
        symbols = [(scope.substitute(name), value) for name, value in scope.case.symbols]
        self.symbols = {name: self._symbol(name, value) for name, value in symbols}
        self._fixed_calls = [
            self._call(geometry, unwrap(scope.evaluate(spec.args, self._view)), spec.args.span)
            for spec, geometry in planned
        ]

    def calls(self, buffers: Sequence[Buffer]) -> Iterator[Call]:
        loop = self._scope.case.launch_loop
        return self._run_loop(loop, LoopBuffers(buffers)) if loop else iter(self._fixed_calls)

    def _view(self, name: str) -> BufferView:
        return BufferView.of(self._data.initial(name), self._names.index(name))

    def _call(self, geometry: Geometry, arguments: tuple[Any, ...], span: Span) -> Call:
        parameters = self._compiled.kernels[geometry.kernel].parameters
        try:
            packed, pointers = pack(arguments, parameters)
        except Mismatch as mismatch:
            table = side_by_side(arguments, parameters, self._names, mismatch.position)
            raise self._scope.error(span, f"{geometry.kernel}: {mismatch}", table) from None
        launch = Launch(geometry.kernel, geometry.grid, geometry.block, geometry.shared, packed, pointers)
        return Call(geometry, launch, arguments, self._names)

    def _run_loop(self, loop: Expression, buffers: LoopBuffers) -> Iterator[Call]:
        launches = self._scope.evaluate(loop, lambda name: buffers if name == "buffers" else buffers[name])
        if not isinstance(launches, Generator | list | tuple):
            hint = "`launch` is a mapping with kernel, grid and block, a list of them, or a generator's call."
            raise self._scope.error(loop.span, f"expected launches, got {launches!r:.60}", hint)
        for launch in self._guarded(iter(launches), loop.span):
            yield self._yielded_call(launch, loop.span)

    def _guarded(self, launches: Iterator[Any], span: Span) -> Iterator[Any]:
        try:
            yield from launches
        except Exception as error:
            raise self._scope.raised(span, error) from None

    def _yielded_call(self, launch: Any, span: Span) -> Call:
        keys = set(launch) - {"args", "shared"} if isinstance(launch, Mapping) else None
        if keys != {"kernel", "grid", "block"}:
            given = f"the keys {', '.join(map(str, launch))}" if keys else f"{launch!r:.60}"
            raise self._scope.error(span, f"the loop yielded {given}", _YIELD_HINT)
        if (kernel := str(launch["kernel"])) not in self._compiled.kernels:
            raise NewKernel(kernel)
        grid, block = (dim3(launch[key], self._scope, span) for key in ("grid", "block"))
        geometry = Geometry(kernel, grid, block, self._scope.integer(launch.get("shared", 0), span))
        return self._call(geometry, unwrap([launch.get("args", ())]), span)

    def _symbol(self, name: str, expression: Expression) -> bytes:
        """As with `cudaMemcpyToSymbol`, a shorter value sets the start of the variable."""
        variable = self._compiled.symbols[name]
        value = self._scope.evaluate(expression, self._view)

        def error(problem: str) -> Exception:
            return self._scope.error(expression.span, f"the value for {name} {problem}")

        if variable.type.dtype is not None and not isinstance(value, Struct):
            array = np.empty(np.shape(value), variable.type.dtype)
            assign(array, value, error)
            value = array
        try:
            packed = pack_by_value(value)
        except Mismatch as mismatch:
            raise error(str(mismatch)) from None
        if len(packed) > variable.nbytes:
            raise error(f"has {len(packed)} bytes, but the variable has {variable.nbytes}")
        return packed
