"""Launches, and what host code asks and sets about kernels."""

import ctypes
from ctypes import c_int, c_uint, c_uint64
from typing import NamedTuple

from msgspec.structs import replace

from cuda_harness.backends.buffer import is_host_memory
from cuda_harness.backends.limits import SHARED_WITHOUT_OPT_IN, Dim3, Limits, threads_with
from cuda_harness.backends.monitor import Phase
from cuda_harness.backends.protocol import Footprint, Geometry, Launch
from cuda_harness.build import Kernel
from cuda_harness.build.toolchain import toolchain
from cuda_harness.errors import Unsupported
from cuda_harness.findings import Location
from cuda_harness.host.calls.table import Int, answers
from cuda_harness.host.runtime import CallFailed, Error, RequestRefused, Runtime, StandIn
from cuda_harness.host.sites import Site

_MAX_DYNAMIC_SHARED, _CARVEOUT = 8, 9
"""Of `cudaFuncAttribute`."""
_HINTS = {0, 1, 3, 6, 8, 9, 10, 14}
"""The launch attributes that are right to ignore, as they change only the speed or let kernels overlap."""
_ATTRIBUTE_BYTES = 72
_SHARED_UNIT = 128
_WARP = 32


class _Configuration(ctypes.Structure):
    """`cudaLaunchConfig_t`."""

    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared", c_uint64),
        ("stream", c_uint64),
        ("attributes", c_uint64),
        ("attribute_count", c_uint),
    )


class _HostLaunch(NamedTuple):
    launch: Launch
    site: Site

    @property
    def locations(self) -> tuple[Location, ...]:
        return self.site.locations

    def __str__(self) -> str:
        return f"{self.launch} at {self.site}"


@answers("__cudaRegisterFunction")
def register_kernel(runtime: Runtime, unit: int, twin: int, entry: int) -> None:
    name = _registered_name(runtime, unit, entry)
    for short_name, kernel in runtime.library.compiled.kernels.items():
        if (
            kernel.entry == name
        ):  # Every unit that uses a template registers it, and any of the copies will do.
            runtime.library.kernels.setdefault(twin, (short_name, kernel))


@answers("__cudaRegisterVar")
def register_variable(runtime: Runtime, unit: int, twin: int, variable: int) -> None:
    if (name := _registered_name(runtime, unit, variable)) in runtime.library.compiled.symbols:
        runtime.library.variables[twin] = name


@answers("cudaLaunchKernel", "__cudaLaunchKernel")
def launch_kernel(
    runtime: StandIn,
    function: int,
    grid_xy: int,
    grid_z: int,
    block_xy: int,
    block_z: int,
    arguments: int,
    shared: int,
    stream: int,
) -> None:
    name, kernel = runtime.kernel(function)
    _launch(
        runtime,
        Geometry(name, _dim3(grid_xy, grid_z), _dim3(block_xy, block_z), shared),
        kernel,
        arguments,
        stream,
    )


@answers("cudaLaunchKernelExC")
def launch_with_attributes(runtime: StandIn, address: int, function: int, arguments: int) -> None:
    given = _Configuration.from_address(address)
    for index in range(given.attribute_count):
        if (attribute := c_int.from_address(given.attributes + index * _ATTRIBUTE_BYTES).value) not in _HINTS:
            raise Unsupported(
                f"the stand-in runtime lacks the launch attribute {attribute}, at {runtime.site}"
            )
    name, kernel = runtime.kernel(function)
    _launch(
        runtime,
        Geometry(name, tuple(given.grid), tuple(given.block), given.shared),
        kernel,
        arguments,
        given.stream,
    )


@answers("cudaFuncGetAttributes")
def describe_kernel(runtime: Runtime, result: int, function: int) -> None:
    name, _ = runtime.kernel(function)
    limits, attributes = limits_of(runtime, name), runtime.structure("cudaFuncAttributes")
    attributes.sharedSizeBytes, attributes.numRegs = limits.static_shared, limits.registers
    attributes.maxThreadsPerBlock = min(limits.threads, limits.kernel_threads)
    attributes.ptxVersion = attributes.binaryVersion = runtime.device.builds.model.arch
    attributes.maxDynamicSharedSizeBytes = limits.shared - limits.static_shared
    attributes.preferredShmemCarveout = runtime.settings.get(("carveout", name), -1)
    runtime.put(result, attributes)


@answers("cudaFuncSetAttribute", "cuFuncSetAttribute")
def set_attribute(runtime: StandIn, function: int, attribute: Int, value: Int) -> None:
    name, _ = runtime.kernel(function)
    limits = runtime.device.builds.limits(name)
    allowed = {
        _MAX_DYNAMIC_SHARED: range(limits.shared - limits.static_shared + 1),
        _CARVEOUT: range(-1, 101),
    }
    if attribute not in allowed:
        raise Unsupported(f"the stand-in runtime lacks the function attribute {attribute}, at {runtime.site}")
    if value not in allowed[attribute]:
        raise RequestRefused(
            Error.INVALID_VALUE, f"is given {value} for {name}, which may have {allowed[attribute][-1]}"
        )
    if attribute == _CARVEOUT:
        runtime.settings["carveout", name] = value
    else:
        runtime.dynamic_shared[name] = value


@answers(
    "cudaFuncSetCacheConfig", "cudaFuncSetSharedMemConfig", "cuFuncSetCacheConfig", "cuFuncSetSharedMemConfig"
)
def tune(runtime: StandIn, function: int) -> None:
    runtime.kernel(function)


@answers(
    "cudaOccupancyMaxActiveBlocksPerMultiprocessor", "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags"
)
def tell_occupancy(runtime: StandIn, result: int, function: int, threads: Int, shared: int) -> None:
    limits, model = limits_of(runtime, runtime.kernel(function)[0]), runtime.device.builds.model
    if threads < 1:
        raise CallFailed(Error.INVALID_VALUE, f"is given blocks of {threads} threads")
    used = limits.static_shared + shared + model["reservedSharedMemPerBlock"]
    most_threads = min(model["maxThreadsPerMultiProcessor"], threads_with(limits.registers))
    blocks = min(
        model["maxBlocksPerMultiProcessor"],
        most_threads // (threads + -threads % _WARP),
        model["sharedMemPerMultiprocessor"] // max(used + -used % _SHARED_UNIT, 1),
    )
    fits = threads <= limits.threads and limits.static_shared + shared <= limits.shared
    runtime.put(result, c_int(blocks if fits else 0))


def _registered_name(runtime: Runtime, unit: int, name: int) -> str:
    text = ctypes.string_at(name).decode()
    return runtime.library.host_code.renamings[unit - 1].get(text, text)


def limits_of(runtime: StandIn, kernel: str) -> Limits:
    limits = runtime.device.builds.limits(kernel)
    if kernel in runtime.dynamic_shared:
        shared = limits.static_shared + runtime.dynamic_shared[kernel]
        return replace(limits, shared=shared, shared_cause=f"as {runtime.attribute_setter} has set it")
    return replace(
        limits, shared=SHARED_WITHOUT_OPT_IN, shared_cause=f"until {runtime.attribute_setter} raises it"
    )


def _dim3(xy: int, z: int) -> Dim3:
    return xy % 2**32, xy >> 32, z % 2**32


def _launch(runtime: StandIn, shape: Geometry, kernel: Kernel, arguments: int, stream: int) -> None:
    packed = bytearray(kernel.parameter_bytes)
    for index, each in enumerate(kernel.parameters):
        value = c_uint64.from_address(arguments + 8 * index).value
        packed[each.offset : each.offset + each.nbytes] = ctypes.string_at(value, each.nbytes)
    launch_packed(runtime, shape, bytes(packed), stream)


def launch_packed(runtime: StandIn, shape: Geometry, packed: bytes, stream: int) -> None:
    queue = runtime.stream(stream)
    _check_host_pointers(runtime, shape.kernel, packed)
    launch = Launch(shape.kernel, shape.grid, shape.block, shape.shared, packed)
    footprints: list[Footprint] | None = [] if runtime.streams.is_watching else None
    limits = limits_of(runtime, shape.kernel)
    runtime.memory.note_host_writes()
    was_taken = runtime.device.launch(launch, _HostLaunch(launch, runtime.site), limits, footprints)
    runtime.device.monitor.announce(Phase.HOST_CODE)
    if not was_taken:
        raise CallFailed(_refusal(shape, limits))
    runtime.enqueue(queue, footprints or [], shape.kernel)


def _check_host_pointers(runtime: StandIn, kernel: str, packed: bytes) -> None:
    """Raises `Unsupported` for those that the machine could not follow."""
    words = memoryview(packed)[: len(packed) // 8 * 8].cast("Q")
    if any(word in each for each in runtime.registered for word in words):
        raise Unsupported(f"the stand-in runtime lacks kernels that use registered memory, at {runtime.site}")
    for word in () if runtime.device.machine.checks_host_pointers else words:
        # A low address may as well be a number, so it must be one that host code has been given.
        if word > 2**16 and is_host_memory(word) and (word >= 2**40 or runtime.room_at(word) is not None):
            raise Unsupported(f"{kernel} is given managed, pinned or other memory of the host")


def _refusal(shape: Geometry, limits: Limits) -> Error:
    if any(Limits().broken_by(shape.grid, shape.block, 0)):
        return Error.INVALID_CONFIGURATION if toolchain().major < 13 else Error.INVALID_VALUE
    if shape.shared + limits.static_shared > limits.shared or "launch_bounds" in limits.kernel_threads_cause:
        return Error.INVALID_VALUE
    return Error.LAUNCH_OUT_OF_RESOURCES
