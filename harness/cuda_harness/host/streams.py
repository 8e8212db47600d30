"""Races between streams. Work runs as it is called, but is ordered only by what the API guarantees."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cuda_harness.backends.buffer import Buffer
from cuda_harness.backends.faults import Region
from cuda_harness.backends.protocol import Footprint, Use
from cuda_harness.findings import Finding, Verdict
from cuda_harness.host.sites import Site

_VERBS = {Use.READ: "reads", Use.WRITE: "writes", Use.UPDATE: "atomically updates"}


class Clock(dict["Stream", int]):
    """For each stream, how many of its operations are known to be over."""

    def join(self, other: "Clock") -> None:
        self.update({stream: count for stream, count in other.items() if count > self.get(stream, 0)})


class Stream:
    def __init__(self, label: str, is_blocking: bool = True, site: Site | None = None) -> None:
        self._label, self._site = label, site
        self.is_blocking = is_blocking
        """It takes turns with the legacy default stream."""
        self.clock = Clock()
        self.priority = 0

    def __str__(self) -> str:
        return self._label + (f" from {self._site}" if self._site else "")


class Operation(NamedTuple):
    name: str
    site: Site | None
    stream: Stream


class Streams:
    def __init__(self, report: Callable[[Finding], None], is_watching: bool) -> None:
        self.is_watching = is_watching
        """False where all is on one stream, and the host shares no memory with it."""
        self.legacy = Stream("the default stream")
        self._report = report
        self._host = Stream("the host", is_blocking=False)
        self._of_the_blocking, self._of_all = Clock(), Clock()
        self._pending: defaultdict[Buffer, dict[object, tuple[Operation, int, Footprint]]] = defaultdict(dict)

    def enqueue(self, operation: Operation, footprints: Sequence[Footprint] = ()) -> None:
        if not self.is_watching:
            return
        stream = operation.stream
        stream.clock.join(self._host.clock)
        if stream.is_blocking:
            stream.clock.join(self._of_the_blocking if stream is self.legacy else self.legacy.clock)
        for footprint in footprints:
            self._check(operation, footprint)
        count = stream.clock[stream] = stream.clock.get(stream, 0) + 1
        for each in footprints:
            # A loop's latest turn stands for the earlier ones.
            key = operation, each.use, each.starts.tobytes(), each.stops.tobytes()
            self._pending[each.buffer][key] = operation, count, each
        self._of_all.join(stream.clock)
        if stream.is_blocking:
            self._of_the_blocking.join(stream.clock)

    def mark(self, stream: Stream) -> Clock:
        """What an event recorded now stands for."""
        self.enqueue(Operation("", None, stream))
        return Clock(stream.clock)

    def wait_for(self, clock: Clock) -> None:
        """From now on the host knows all that to be over."""
        self._host.clock.join(clock)
        for buffer, uses in list(self._pending.items()):
            for key, (operation, count, _) in list(uses.items()):
                if count <= clock.get(operation.stream, 0):
                    del uses[key]
            if not uses:
                del self._pending[buffer]

    def has_pending(self, clock: Clock) -> bool:
        uses = (use for each in self._pending.values() for use in each.values())
        return any(count <= clock.get(operation.stream, 0) for operation, count, _ in uses)

    def wait_for_all(self) -> None:
        self.wait_for(self._of_all)

    def note_host_access(self, site: Site, footprint: Footprint) -> None:
        self._check(Operation("host code", site, self._host), footprint)

    def pending_in_mapped_memory(self) -> Iterator[Footprint]:
        for buffer, uses in self._pending.items():
            if buffer.is_mapped and not buffer.is_freed:
                yield from (footprint for _, _, footprint in uses.values())

    def _check(self, operation: Operation, footprint: Footprint) -> None:
        for other, count, its in self._pending.get(footprint.buffer, {}).values():
            may_conflict = footprint.use is not its.use or footprint.use is Use.WRITE
            if (
                may_conflict
                and count > operation.stream.clock.get(other.stream, 0)
                and overlap(footprint, its)
            ):
                self._report(self._race(operation, footprint, other, its.use))

    def _race(self, operation: Operation, footprint: Footprint, other: Operation, its_use: Use) -> Finding:
        region = Region.of(footprint.buffer)
        is_host = operation.stream is self._host
        unordered = "without waiting for it" if is_host else "with nothing to order the two"
        message = (
            f"{operation.name} {_VERBS[footprint.use]} {region.name}, which {other.name} {_VERBS[its_use]}"
            f"{'' if is_host else ' on another stream'}, {unordered}{region.aside}"
        )
        locations = tuple(at for each in (operation, other) if each.site for at in each.site.locations)
        streams = (
            {"stream": str(other.stream)}
            if is_host
            else {"stream": str(operation.stream), "other": str(other.stream)}
        )
        return Finding(Verdict.RACE, message, locations, streams, region.name)


def overlap(first: Footprint, second: Footprint) -> bool:
    following = np.searchsorted(second.stops, first.starts, side="right")
    exists = following < second.starts.size
    return bool((second.starts[following[exists]] < first.stops[exists]).any())
