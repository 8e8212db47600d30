"""Launches that a generator in `reference.py` yields, between which it sees and sets the buffers."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any

from cuda_harness.backends.buffer import Buffer, Bytes
from cuda_harness.backends.device import Device
from cuda_harness.backends.protocol import Geometry
from cuda_harness.example.data import Data, unwrap
from cuda_harness.example.dtypes import read_only
from cuda_harness.example.geometry import dim3, program_for
from cuda_harness.example.launches import LaunchList, SpecLaunch
from cuda_harness.example.views import BufferView
from cuda_harness.findings import Finding, Verdict, spoils_values
from cuda_harness.spec.expression import Expression

_YIELD_HINT = "Yield dict(kernel=..., grid=..., block=..., args=(...)), and perhaps shared=... too."
_CALLS_IN_A_TURN = 4
"""What a turn costs, in calls of host code."""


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


class LaunchLoop(LaunchList):
    def __init__(self, data: Data, loop: Expression, kernels: list[str]) -> None:
        """`kernels` are those that it has named so far, in any example. It adds to them."""
        super().__init__(data)
        self._loop, self._kernels = loop, kernels
        self.program = program_for(self.scope, kernels)

    def run(self, device: Device) -> None:
        self.set_symbols(device)
        most_launches = 10_000 + 2 * max(self.scope.sizes.values(), default=0)
        for geometry, arguments in self._kept_in_step(device):
            if geometry.kernel not in self.program.kernels:
                self._kernels.append(geometry.kernel)
                self.program = program_for(self.scope, self._kernels)
                return
            launch = self.packed(geometry, arguments, self._loop.span, device.builds.compiled)
            if len(device.launches) < most_launches:
                self.make(launch, device)
            else:
                message = f"the launch loop had not ended after {most_launches} launches"
                device.report(Finding(Verdict.TIMEOUT, message, details={"launch": str(launch)}))
            # It would go on from values that a skipped access has spoilt, perhaps for ever.
            device.has_ended |= spoils_values(device.findings)
            if device.has_ended:
                return

    def make(self, launch: SpecLaunch, device: Device) -> None:
        device.host_calls += _CALLS_IN_A_TURN
        launch.make(device)

    def send_changes(self, buffer: Buffer, before: Bytes, device: Device) -> None:
        device.update(buffer, before, buffer.raw)

    def _kept_in_step(self, device: Device) -> Iterator[tuple[Geometry, tuple[Any, ...]]]:
        """Lets the loop read what the kernel wrote, and the kernel what the loop wrote."""
        device.buffers_are_fresh = False
        for buffer in device.buffers:
            buffer.make_writable()  # The loop keeps views of them.
        launches = self._yielded(LoopBuffers(device.buffers))
        while True:
            before = {buffer: buffer.raw.copy() for buffer in device.buffers if not buffer.is_input}
            launch = next(launches, None)
            for buffer, contents in before.items():
                self.send_changes(buffer, contents, device)
            if launch is None:
                return
            yield launch
            device.download()

    def _yielded(self, buffers: LoopBuffers) -> Iterator[tuple[Geometry, tuple[Any, ...]]]:
        launches = self.scope.evaluate(
            self._loop, lambda name: buffers if name == "buffers" else buffers[name]
        )
        if not isinstance(launches, Generator | list | tuple):
            hint = "`launch` is a mapping with kernel, grid and block, a list of them, or a generator's call."
            raise self.scope.error(self._loop.span, f"expected launches, got {launches!r:.60}", hint)
        return map(self._read, self._guarded(iter(launches)))

    def _guarded(self, launches: Iterator[Any]) -> Iterator[Any]:
        try:
            yield from launches
        except Exception as error:
            raise self.scope.raised(self._loop.span, error) from None

    def _read(self, launch: Any) -> tuple[Geometry, tuple[Any, ...]]:
        scope, span = self.scope, self._loop.span
        keys = set(launch) - {"args", "shared"} if isinstance(launch, Mapping) else None
        if keys != {"kernel", "grid", "block"}:
            given = f"the keys {', '.join(map(str, launch))}" if keys else f"{launch!r:.60}"
            raise scope.error(span, f"the loop yielded {given}", _YIELD_HINT)
        grid, block = (dim3(launch[key], scope, span) for key in ("grid", "block"))
        geometry = Geometry(str(launch["kernel"]), grid, block, scope.integer(launch.get("shared", 0), span))
        return geometry, unwrap([launch.get("args", ())])
