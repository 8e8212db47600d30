"""Streams, events and waiting."""

import ctypes
import time
from ctypes import c_float, c_int, c_size_t

from cuda_harness.host.calls.table import Int, answers
from cuda_harness.host.runtime import CallFailed, Error, StandIn
from cuda_harness.host.streams import Clock, Stream

_NON_BLOCKING = 1
_DISABLE_TIMING = 2
_LOWEST_PRIORITY, _HIGHEST_PRIORITY = 0, -5


class Event:
    def __init__(self, is_timed: bool) -> None:
        self.is_timed = is_timed
        self.clock = Clock()
        self.time: float | None = None


@answers("cudaStreamCreate")
def create_stream(runtime: StandIn, result: int) -> None:
    create_stream_with_flags(runtime, result, 0)


@answers("cudaStreamCreateWithFlags", "cuStreamCreate")
def create_stream_with_flags(runtime: StandIn, result: int, flags: Int) -> None:
    create_stream_with_priority(runtime, result, flags, _LOWEST_PRIORITY)


@answers("cudaStreamCreateWithPriority")
def create_stream_with_priority(runtime: StandIn, result: int, flags: Int, priority: Int) -> None:
    if flags not in (0, _NON_BLOCKING):
        raise CallFailed(Error.INVALID_VALUE, f"is given the flags {flags:#x}")
    stream = Stream("the non-blocking stream" if flags else "the stream", not flags, runtime.site)
    stream.priority = max(_HIGHEST_PRIORITY, min(priority, _LOWEST_PRIORITY))
    runtime.put(result, c_size_t(runtime.new_handle(stream)))


@answers("cudaStreamDestroy", "cuStreamDestroy")
def destroy_stream(runtime: StandIn, stream: int) -> None:
    runtime.lookup(stream, Stream, destroy=True)


@answers("cudaStreamGetFlags")
def tell_flags(runtime: StandIn, stream: int, result: int) -> None:
    runtime.put(result, c_int(not runtime.stream(stream).is_blocking))


@answers("cudaStreamGetPriority")
def tell_priority(runtime: StandIn, stream: int, result: int) -> None:
    runtime.put(result, c_int(runtime.stream(stream).priority))


@answers("cudaDeviceGetStreamPriorityRange")
def tell_priorities(runtime: StandIn, lowest: int, highest: int) -> None:
    for pointer, priority in ((lowest, _LOWEST_PRIORITY), (highest, _HIGHEST_PRIORITY)):
        if pointer:
            runtime.put(pointer, c_int(priority))


@answers("cudaStreamIsCapturing")
def tell_capture(runtime: StandIn, stream: int, result: int) -> None:
    """No stream is, as the calls that would begin it are not answered."""
    runtime.stream(stream)
    runtime.put(result, c_int(0))


@answers("cudaStreamSynchronize", "cuStreamSynchronize")
def wait_for_stream(runtime: StandIn, stream: int) -> None:
    runtime.wait_for(runtime.stream(stream))


@answers("cudaDeviceSynchronize", "cudaThreadSynchronize", "cuCtxSynchronize")
def wait_for_all(runtime: StandIn) -> None:
    runtime.streams.wait_for_all()


@answers("cudaLaunchHostFunc")
def call_back(runtime: StandIn, stream: int, function: int, data: int) -> None:
    runtime.stream(stream)
    ctypes.CFUNCTYPE(None, c_size_t)(function)(data)
    wait_for_stream(runtime, stream)  # It may tell the host, by means that we do not see.


@answers("cudaStreamAddCallback")
def call_back_with_status(runtime: StandIn, stream: int, function: int, data: int) -> None:
    runtime.stream(stream)
    ctypes.CFUNCTYPE(None, c_size_t, c_int, c_size_t)(function)(stream, 0, data)
    wait_for_stream(runtime, stream)


@answers("cudaEventCreate")
def create_event(runtime: StandIn, result: int) -> None:
    create_event_with_flags(runtime, result, 0)


@answers("cudaEventCreateWithFlags", "cuEventCreate")
def create_event_with_flags(runtime: StandIn, result: int, flags: Int) -> None:
    runtime.put(result, c_size_t(runtime.new_handle(Event(is_timed=not flags & _DISABLE_TIMING))))


@answers("cudaEventDestroy", "cuEventDestroy")
def destroy_event(runtime: StandIn, event: int) -> None:
    runtime.lookup(event, Event, destroy=True)


@answers("cudaEventRecord", "cudaEventRecordWithFlags", "cuEventRecord")
def record(runtime: StandIn, handle: int, stream: int) -> None:
    event = runtime.lookup(handle, Event)
    event.clock, event.time = runtime.streams.mark(runtime.stream(stream)), time.perf_counter()


@answers("cudaEventSynchronize", "cuEventSynchronize")
def wait_for_event(runtime: StandIn, event: int) -> None:
    runtime.streams.wait_for(runtime.lookup(event, Event).clock)


@answers("cudaStreamQuery", "cudaEventQuery", "cuStreamQuery", "cuEventQuery")
def poll(runtime: StandIn, handle: int) -> int | None:
    """Queued work is over only at the second asking, so code that ignores the answer has not waited."""
    subject = runtime.lookup(handle, Event) if "Event" in runtime.call else runtime.stream(handle)
    clock = subject.clock if isinstance(subject, Event) else runtime.streams.mark(subject)
    if subject not in runtime.polled and runtime.streams.has_pending(clock):
        runtime.polled.add(subject)
        return Error.NOT_READY
    runtime.polled.discard(subject)
    runtime.streams.wait_for(clock)
    return None


@answers("cudaStreamWaitEvent", "cuStreamWaitEvent")
def hold_back(runtime: StandIn, handle: int, event: int) -> None:
    stream = runtime.stream(handle)
    stream.clock.join(runtime.lookup(event, Event).clock)
    runtime.enqueue(stream, [])


@answers("cudaEventElapsedTime", "cuEventElapsedTime")
def tell_time(runtime: StandIn, result: int, first: int, second: int) -> None:
    start, end = runtime.lookup(first, Event), runtime.lookup(second, Event)
    if start.time is None or end.time is None or not (start.is_timed and end.is_timed):
        raise CallFailed(
            Error.INVALID_RESOURCE_HANDLE, "is given an event that is not timed, or was never recorded"
        )
    runtime.put(result, c_float(1000 * (end.time - start.time)))
