"""Copies and memsets."""

import ctypes
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from cuda_harness.backends.buffer import Buffer, Bytes, Flags, bytes_at, is_host_memory
from cuda_harness.backends.faults import Region
from cuda_harness.backends.protocol import Footprint, Use
from cuda_harness.errors import OverBudget
from cuda_harness.findings import Verdict
from cuda_harness.host.calls.table import Int, answers
from cuda_harness.host.memory import Allocation
from cuda_harness.host.runtime import CallFailed, Error, Runtime, StandIn
from cuda_harness.host.streams import Stream, overlap

_MOST_DRY_BYTES = 1 << 20
"""Host code that sends more has work of its own, which grows with the sizes."""


class Direction(IntEnum):
    HOST_TO_HOST = 0
    HOST_TO_DEVICE = 1
    DEVICE_TO_HOST = 2
    DEVICE_TO_DEVICE = 3
    DEFAULT = 4


class _Rows(NamedTuple):
    """One side of a copy. Without a buffer it is pageable memory, and `start` is an address."""

    buffer: Buffer | None
    start: int
    pitch: int
    width: int
    height: int

    @property
    def reach(self) -> int:
        return (self.height - 1) * self.pitch + self.width

    @property
    def is_on_the_host(self) -> bool:
        return self.buffer is None or (isinstance(self.buffer, Allocation) and self.buffer.is_pinned)

    def spans(self) -> list[slice]:
        starts = range(self.start, self.start + self.reach, self.pitch)
        return [slice(start, start + self.width) for start in starts]

    def footprints(self, use: Use) -> Iterator[Footprint]:
        if self.buffer is not None:
            yield Footprint.of(self.buffer, use, self.spans())


@answers("cudaMemcpy", "cudaMemcpyAsync")
def copy(
    runtime: StandIn, target: int, source: int, count: int, direction: Int, stream: int | None = None
) -> None:
    copy_rows(runtime, target, count, source, count, count, 1, direction, stream)


@answers("cudaMemcpy2D", "cudaMemcpy2DAsync")
def copy_rows(
    runtime: StandIn,
    target: int,
    target_pitch: int,
    source: int,
    source_pitch: int,
    width: int,
    height: int,
    direction: Int,
    stream: int | None = None,
) -> None:
    queue = runtime.stream(stream or 0)
    if not width or not height:
        return
    if direction not in list(Direction):
        raise CallFailed(Error.INVALID_MEMCPY_DIRECTION, f"is given {direction}, which is no cudaMemcpyKind")
    _check_pitch(
        min(target_pitch, source_pitch),
        width,
        Error.INVALID_PITCH_VALUE if height > 1 else Error.INVALID_VALUE,
    )
    if target_pitch == source_pitch == width:
        target_pitch = source_pitch = width = width * height
        height = 1
    to, from_ = (
        _rows(runtime, target, target_pitch, width, height),
        _rows(runtime, source, source_pitch, width, height),
    )
    _check_bounds(runtime, to, Use.WRITE)
    _check_bounds(runtime, from_, Use.READ)
    _check_direction(Direction(direction), to, from_)
    if (
        to.buffer is from_.buffer
        and to.start != from_.start
        and any(map(overlap, to.footprints(Use.WRITE), from_.footprints(Use.READ)))
    ):
        name = to.buffer.name if to.buffer else None
        runtime.report(
            Verdict.UNDEFINED_BEHAVIOR,
            f"{runtime.call} copies between overlapping parts of {name}",
            runtime.site,
            name,
        )
    _order(runtime, queue, to, from_, is_async=stream is not None)
    if runtime.device.is_dry:
        if to.buffer is None or to.buffer.is_mapped or (from_.buffer is None and to.reach > _MOST_DRY_BYTES):
            raise OverBudget("no kernel is run")
        if to.buffer.is_absent:
            return
    if from_.buffer is not None and from_.buffer.is_mapped:
        runtime.memory.note_host_writes()
    for to_span, from_span in zip(to.spans(), from_.spans(), strict=True):
        _write(runtime, to.buffer, to_span, *_read(runtime, from_.buffer, from_span))


@answers("cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync")
def copy_to_symbol(
    runtime: Runtime,
    symbol: int,
    source: int,
    count: int,
    offset: int,
    direction: Int,
    stream: int | None = None,
) -> None:
    target = _variable(runtime, symbol)[1] + offset
    _refuse_direction(direction, Direction.DEVICE_TO_HOST)
    copy(runtime, target, source, count, direction, stream)


@answers("cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync")
def copy_from_symbol(
    runtime: Runtime,
    target: int,
    symbol: int,
    count: int,
    offset: int,
    direction: Int,
    stream: int | None = None,
) -> None:
    source = _variable(runtime, symbol)[1] + offset
    _refuse_direction(direction, Direction.HOST_TO_DEVICE)
    copy(runtime, target, source, count, direction, stream)


@answers("cudaGetSymbolAddress", "cudaGetSymbolSize")
def describe_symbol(runtime: Runtime, result: int, symbol: int) -> None:
    buffer, address = _variable(runtime, symbol)
    runtime.put(result, ctypes.c_size_t(buffer.raw.size if runtime.call.endswith("Size") else address))


@answers("cudaMemset", "cudaMemsetAsync")
def fill(runtime: StandIn, target: int, value: Int, count: int, stream: int | None = None) -> None:
    fill_rows(runtime, target, count, value, count, 1, stream)


@answers("cudaMemset2D", "cudaMemset2DAsync")
def fill_rows(
    runtime: StandIn, target: int, pitch: int, value: Int, width: int, height: int, stream: int | None = None
) -> None:
    repeat_in_rows(runtime, target, pitch, bytes([value & 0xFF]), width, height, stream)


def repeat_in_rows(
    runtime: StandIn, target: int, pitch: int, element: bytes, width: int, height: int, stream: int | None
) -> None:
    """`width` is in bytes."""
    queue = runtime.stream(stream or 0)
    if not width or not height:
        return
    if height > 1:
        _check_pitch(pitch, width, Error.INVALID_VALUE)
    to = _rows(runtime, target, max(pitch, width), width, height)
    if to.buffer is None:
        raise CallFailed(
            Error.INVALID_VALUE, f"is given {_pointer_text(target)}, where it needs device memory"
        )
    _check_bounds(runtime, to, Use.WRITE)
    runtime.enqueue(queue, list(to.footprints(Use.WRITE)))
    if stream is None and to.buffer.is_mapped:
        runtime.wait_for(queue)
    is_one_byte = len(set(element)) == 1
    row = element[0] if is_one_byte else np.frombuffer(element * (width // len(element)), np.uint8)
    for span in to.spans():
        runtime.device.write(to.buffer, span, row)


def _variable(runtime: Runtime, symbol: int) -> tuple[Buffer, int]:
    if symbol not in runtime.library.variables:
        problem = (
            "is given no __device__ or __constant__ variable: pass the variable itself, without & or quotes"
        )
        raise CallFailed(Error.INVALID_SYMBOL, problem)
    buffer, address = runtime.device.variable(runtime.library.variables[symbol])
    runtime.memory.add(buffer, address)
    return buffer, address


def _rows(runtime: StandIn, address: int, pitch: int, width: int, height: int) -> _Rows:
    buffer, start = runtime.memory.find(address) or (None, address)
    return _Rows(buffer, start, pitch, width, height)


def _check_pitch(pitch: int, width: int, error: Error) -> None:
    if pitch < width:
        raise CallFailed(error, f"is given rows of {width} bytes, but a pitch of {pitch}")


def _check_bounds(runtime: StandIn, rows: _Rows, use: Use) -> None:
    verdict, verb = (
        (Verdict.OUT_OF_BOUNDS_WRITE, "writes") if use is Use.WRITE else (Verdict.OUT_OF_BOUNDS_READ, "reads")
    )
    if rows.buffer is not None:
        if not 0 <= rows.start <= rows.buffer.raw.size - rows.reach:
            region = Region.of(rows.buffer)
            at, extent = region.element(rows.start, 1), region.extent(1)
            at = at if region.dtype else f"byte {rows.start} of {region.name}"
            problem = f"{verb} {rows.reach:,} bytes from {at} on, but {region.name} is {extent}{region.aside}"
            raise CallFailed(Error.INVALID_VALUE, problem, verdict, region.name)
    elif not is_host_memory(rows.start):
        raise CallFailed(Error.INVALID_VALUE, f"{verb} through {_pointer_text(rows.start)}")
    else:
        room = runtime.room_at(rows.start)
        if (room is not None and rows.reach > room) or not is_host_memory(rows.start, rows.reach):
            has = "less" if room is None else f"at most {room:,} from there on"
            raise CallFailed(
                Error.INVALID_VALUE, f"{verb} {rows.reach:,} bytes of a host array that has {has}", verdict
            )


def _check_direction(direction: Direction, to: _Rows, from_: _Rows) -> None:
    """The runtime refuses pageable memory where it is told of the device's, and forgives the rest."""
    needs_device = {
        "target": to.buffer is None and direction in (Direction.HOST_TO_DEVICE, Direction.DEVICE_TO_DEVICE),
        "source": from_.buffer is None
        and direction in (Direction.DEVICE_TO_HOST, Direction.DEVICE_TO_DEVICE),
    }
    for side, is_wrong in needs_device.items():
        if is_wrong:
            words = direction.name.lower().replace("_", " ")
            raise CallFailed(
                Error.INVALID_VALUE, f"is told to copy from {words}, but its {side} is host memory"
            )


def _refuse_direction(direction: int, wrong: Direction) -> None:
    if direction in (Direction.HOST_TO_HOST, wrong):
        raise CallFailed(
            Error.INVALID_MEMCPY_DIRECTION, "is given a direction that puts the variable on the host"
        )


def _order(runtime: StandIn, queue: Stream, to: _Rows, from_: _Rows, is_async: bool) -> None:
    """As "API synchronization behavior" in the runtime's manual has it."""
    if not runtime.streams.is_watching:
        return
    if to.buffer is None or (
        from_.buffer is None and to.is_on_the_host
    ):  # Into pageable memory, or within the host's.
        waits_before, waits_after = False, True
    elif is_async:
        waits_before, waits_after = False, False
    elif to.buffer.is_mapped or (from_.buffer is not None and from_.buffer.is_mapped):
        waits_before, waits_after = False, True
    else:  # From pageable memory it may return before the bytes arrive. Within the device it never waits.
        waits_before, waits_after = from_.buffer is None, False
    if waits_before:
        runtime.wait_for(queue)
    runtime.enqueue(queue, [*from_.footprints(Use.READ), *to.footprints(Use.WRITE)])
    if waits_after:
        runtime.wait_for(queue)


def _read(runtime: StandIn, buffer: Buffer | None, span: slice) -> tuple[Bytes, Flags]:
    if buffer is None:
        return _host_bytes(span), True
    return runtime.device.read(buffer, span), buffer.written_in(span)


def _write(runtime: StandIn, buffer: Buffer | None, span: slice, data: Bytes, written: Flags) -> None:
    if buffer is None:
        _host_bytes(span)[:] = data
    else:
        runtime.device.write(buffer, span, data, written)


def _host_bytes(span: slice) -> Bytes:
    return bytes_at(span.start, span.stop - span.start)


def _pointer_text(address: int) -> str:
    if is_host_memory(address):
        return "a pointer to host memory"
    return "a null pointer" if address < 1 << 20 else f"a pointer to no memory ({address:#x})"
