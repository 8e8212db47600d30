"""Running a bounds-checked build, and reading its log."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod
from typing import Any, Self

import numpy as np
from msgspec import structs

from cuda_harness.backends import faults
from cuda_harness.backends.buffer import Buffer
from cuda_harness.backends.coverage import LineMarks, Lines
from cuda_harness.backends.faults import Access, Region, describe_thread
from cuda_harness.backends.gpu.arena import allocate
from cuda_harness.backends.gpu.gpu import Gpu
from cuda_harness.backends.gpu.module import LoadedModule
from cuda_harness.backends.protocol import Conditions, Footprint, Launch
from cuda_harness.build import Compiled
from cuda_harness.errors import Unsupported, WorkerSpent
from cuda_harness.findings import Check, Finding, Location, Verdict
from cuda_harness.instrument import CheckedBuild, tags
from cuda_harness.instrument.arrays import DYNAMIC_ID
from cuda_harness.instrument.tags import Fault

_GRID_STATE_BYTES = 8
_ROOM = 32
"""The first buffer's id, where several programs take turns."""


class CheckedMachine(LoadedModule):
    checks = frozenset({Check.BOUNDS})
    checks_host_pointers = False

    def __init__(self, gpu: Gpu, compiled: Compiled, build: CheckedBuild) -> None:
        super().__init__(gpu, compiled, build.cubin, gpu.arena)
        self._build = build
        self._records = np.zeros((len(build.sites), 2, len(Fault)), tags.RECORD)
        self._any = self.driver.pagelocked_empty(1, np.uint64)
        self._log = self._zeroed(tags.LOG_HEADER_BYTES + self._records.nbytes)
        self._sink = self._zeroed(tags.GLOBAL_SINK_BYTES)
        self._state_address = self.address_of(tags.STATE_NAME)
        self._state_bytes = self.driver.pagelocked_zeros(tags.STATE.itemsize, np.uint8)
        self._state = self._state_bytes.view(tags.STATE)
        self._state["log"], self._state["sink"] = int(self._log), int(self._sink)
        self._bases, self._sizes = (self._state["globals"][0][column] for column in ("base", "size"))
        self._sizes[0] = tags.UNTRACKED_BYTES
        self._shared = self._state["shared"][0]
        for variable in build.variables:
            self._bases[variable.id] = self.address_of(variable.name) or 0
            self._sizes[variable.id] = variable.nbytes
        self._first_buffer = len(build.variables) + 1
        self._marks = LineMarks(np.zeros(len(build.sites), np.uint8), build.sites, build.source_lines)
        self._marks_address = self.address_of(tags.LINE_MARKS_NAME)

    def begin(self, buffers: Sequence[Buffer], poison: int, conditions: Conditions) -> None:
        super().begin(buffers, poison, conditions)
        self._set_stray_byte(conditions.stray_byte or 0)
        self._buffers: dict[int, Buffer] = {}
        self._freed_ids: deque[int] = deque()
        self.addresses = list(map(self._tagged, buffers))

    def make_room(self) -> None:
        self._first_buffer = _ROOM

    def take_over(self, other: Self, is_new: bool) -> None:
        if self._first_buffer > _ROOM:
            raise Unsupported(f"a module has more than {_ROOM - 1} variables, too many to tag")
        super().take_over(other, is_new)
        self._set_stray_byte(int(other._state["stray_byte"][0]))
        self._first_buffer, self._buffers, self._freed_ids = _ROOM, other._buffers, other._freed_ids
        self._bases[_ROOM:], self._sizes[_ROOM:] = other._bases[_ROOM:], other._sizes[_ROOM:]

    def allocate(self, buffer: Buffer) -> int:
        if buffer.is_mapped:
            return int(buffer.raw.ctypes.data)
        super().allocate(buffer)
        return self._tagged(buffer)

    def free(self, buffer: Buffer) -> None:
        if buffer.is_mapped:
            return
        super().free(buffer)
        self._freed_ids.append(id_ := next(id_ for id_, each in self._buffers.items() if each is buffer))
        self._sizes[id_] = 0

    def variable(self, name: str) -> tuple[Buffer, int]:
        buffer, address = super().variable(name)
        if self._first_buffer == _ROOM:  # Its id is another's while that one runs.
            return buffer, self._tagged(buffer)
        ids = (each.id for each in self._build.variables if each.name == self.compiled.symbols[name].name)
        return buffer, next((id_ << tags.GLOBAL_SHIFT for id_ in ids), address)

    def launch(self, launch: Launch, footprints: list[Footprint] | None = None) -> list[Finding]:
        if launch.cluster and prod(launch.cluster) > 1 and not self.compiled.kernels[launch.kernel].cluster:
            raise Unsupported("the bounds-checked build cannot be launched in clusters")
        shared = self._lay_out_shared(launch)
        self._state["grid_state"] = self._grid_state_for(launch, shared) if launch.is_cooperative else 0
        if self._state_address is not None:
            self.driver.memcpy_htod_async(self._state_address, self._state_bytes)
        if fault := self.start(launch, shared) or self.wait(launch.kernel):
            # Debug code and our checks have needs of their own, so only the plain build may accuse.
            raise (WorkerSpent if self.gpu.lost else Unsupported)(
                f"in the bounds-checked build, {fault.message}"
            )
        if not self._any[0]:
            return []
        self.driver.memcpy_dtoh(
            self._records.reshape(-1).view(np.uint8), int(self._log) + tags.LOG_HEADER_BYTES
        )
        self.driver.memset_d8(self._log, 0, tags.LOG_HEADER_BYTES + self._records.nbytes)
        # Threads have ended early, so a verdict that ends the execution keeps their results from the host.
        alarm = Finding(Verdict.CRASH, f"{launch.kernel} raised the screening build's alarm")
        return [alarm] if self._build.is_screening else list(self._findings(launch))

    def lines(self) -> Lines | None:
        if self._marks_address is None or self.gpu.lost:
            return None
        if not self._marks.are_all_set:
            self.driver.memcpy_dtoh(self._marks.marks, self._marks_address)
        return self._marks.lines()

    def queue_results(self) -> None:
        self.driver.memcpy_dtoh_async(self._any, self._log)

    def _set_stray_byte(self, byte: int) -> None:
        if byte != self._state["stray_byte"][0]:
            self._state["stray_byte"] = byte
            self.driver.memset_d8(self._sink, byte, tags.GLOBAL_SINK_BYTES)

    def _tagged(self, buffer: Buffer) -> int:
        id_ = self._first_buffer + len(self._buffers)
        if id_ > tags.MOST_IDS and self._freed_ids:
            id_ = self._freed_ids.popleft()
        if id_ > tags.MOST_IDS:
            raise Unsupported(f"there are more than {tags.MOST_IDS} buffers and variables, too many to tag")
        self._buffers[id_] = buffer
        self._bases[id_], self._sizes[id_] = self.real_addresses[buffer], buffer.raw.size
        return id_ << tags.GLOBAL_SHIFT

    def _zeroed(self, nbytes: int) -> Any:
        allocation = allocate(self.driver, nbytes)
        self.driver.memset_d8(allocation, 0, nbytes)
        return allocation

    def _grid_state_for(self, launch: Launch, shared: int) -> int:
        """PyCUDA has no cooperative launch, but a plain one that fits on an idle device does as well."""
        limits = structs.replace(self.gpu.limits, registers=self.functions[launch.kernel].num_regs)
        if prod(launch.grid) > limits.most_residents(prod(launch.block), shared):
            raise Unsupported("the cooperative launch leaves no room for the bounds checks")
        self._grid_state = self._zeroed(_GRID_STATE_BYTES)
        return int(self._grid_state)

    def _lay_out_shared(self, launch: Launch) -> int:
        entry = self.compiled.kernels[launch.kernel].entry
        offsets = self._build.shared_offsets[entry]
        for array in self._build.shared_arrays:
            size = array.nbytes or launch.shared
            self._shared[array.id] = (offsets[array.id], size) if array.id in offsets else (0, 0)
        self._state["dynamic_bytes"] = launch.shared
        total = offsets[DYNAMIC_ID] + launch.shared
        if total > self.gpu.limits.shared:
            raise Unsupported("the kernel leaves no shared memory for the bounds checks")
        return total

    def _findings(self, launch: Launch) -> Iterator[Finding]:
        for site, is_write, fault in zip(*np.nonzero(self._records["count"]), strict=True):
            record, location = self._records[site, is_write, fault], self._build.sites[site]
            access = _access(launch.kernel, bool(is_write), record, location)
            match Fault(fault):
                case Fault.OUT_OF_BOUNDS:
                    yield faults.out_of_bounds(
                        replace(access, furthest=_furthest(record)), self._region(record)
                    )
                case Fault.MISALIGNED:
                    yield faults.misaligned(access, self._region(record), int(record["alignment"]))
                case Fault.WILD:
                    yield faults.wild_pointer(replace(access, offset=_pointer(record)))
                case Fault.ASSERT:
                    condition = record["text"].decode(errors="replace")
                    yield _stopped(Verdict.DEVICE_ASSERT, f"failed the assertion `{condition}`", access)
                case Fault.TRAP:
                    yield _stopped(Verdict.CRASH, "ran into a trap", access)

    def _region(self, record: np.void) -> Region:
        array, size = int(record["array"]), int(record["size"])
        if array == tags.LOCAL_RECORD:
            return Region("locals", size)
        if array >= tags.FIRST_SHARED_RECORD:
            labels = {each.id: each.label for each in self._build.shared_arrays}
            return Region(labels.get(array - tags.FIRST_SHARED_RECORD, "shared memory"), size)
        if array in self._buffers:
            return Region.of(self._buffers[array])
        labels = {each.id: each.label for each in self._build.variables}
        return Region(labels.get(array, "no buffer"), size)


def _access(kernel: str, is_write: bool, record: np.void, location: Location | None) -> Access:
    offset, width, count = (int(record[name]) for name in ("offset", "width", "count"))
    block, thread = (tuple(record[name].tolist()) for name in ("block", "thread"))
    return Access(kernel, is_write, offset, width, block, thread, location, count)


def _furthest(record: np.void) -> int | None:
    """Undoes the packing in `checks.cu`."""
    packed = int(record["furthest"])
    distance, before, array = packed >> 11, packed >> 10 & 1, packed & 0x3FF
    if array != record["array"]:
        return None
    return -distance if before else distance + int(record["size"]) - int(record["width"])


def _pointer(record: np.void) -> int:
    return (int(record["array"]) << tags.GLOBAL_SHIFT) + int(record["offset"])


def _stopped(verdict: Verdict, what: str, access: Access) -> Finding:
    details = {"thread": describe_thread(access.block, access.thread)}
    return Finding(verdict, f"{access.kernel} {what}", (access.location,) if access.location else (), details)
