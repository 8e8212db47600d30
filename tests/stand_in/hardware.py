"""A stand-in for a GPU, so that the GPU back end and the real PyCUDA run without one.

It emulates the PTX that a cubin carries. As on hardware, an access faults only outside an allocation.
"""

import ctypes
import signal
import struct
import traceback
from collections import deque
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from msgspec import structs

from cuda_harness import ptx
from cuda_harness.backends.buffer import Buffer, blank, bytes_at
from cuda_harness.backends.cpu import CpuMachine
from cuda_harness.backends.cpu.abi import address
from cuda_harness.backends.cpu.machine import ROOM
from cuda_harness.backends.device import Device
from cuda_harness.backends.limits import Limits, Model
from cuda_harness.backends.monitor import Monitor, Phase
from cuda_harness.backends.protocol import Conditions, Launch, Machine, Order, Schedule
from cuda_harness.build import Compiled, DeviceVariable, Program, cache
from cuda_harness.build.compiled import PTX_FILE, is_literal
from cuda_harness.findings import Verdict
from cuda_harness.host.calls import ANSWERS
from cuda_harness.host.calls.kernels import limits_of
from cuda_harness.host.pycuda.arguments import ArrayTypes
from cuda_harness.host.pycuda.driver import driver
from cuda_harness.host.pycuda.frames import ScriptSite
from cuda_harness.host.runtime import CallFailed, Error, StandIn

NAME = "stand-in driver on the CPU"
STICKY_ERRORS = {
    Verdict.OUT_OF_BOUNDS_READ: 700,
    Verdict.OUT_OF_BOUNDS_WRITE: 700,
    Verdict.CRASH: 700,
    Verdict.DEVICE_ASSERT: 710,
    Verdict.MISALIGNED_ACCESS: 716,
}
LAUNCH_FAILED = 719
NOTHING = Buffer("", blank(0), is_input=False, unwritten=False)
ENDLESSLY = Conditions(None, 2**62, stray_byte=0xA5, schedule=Schedule(Order.TURNS_FROM_FIRST))
LIBC = ctypes.CDLL(None)
LIBC.malloc.restype = ctypes.c_size_t


def plug_in():
    driver().owners.append(StandInGpu())


def ptx_in(cubin):
    """At that address. `-lineinfo` puts it in a section, with a zero after each line."""
    table, count, names = struct.unpack("<40xQ12xHH", ctypes.string_at(cubin, 64))
    sections = list(struct.iter_unpack("<I20xQQ24x", ctypes.string_at(cubin + table, 64 * count)))
    for name, start, size in sections:
        if ctypes.string_at(cubin + sections[names][1] + name) == b".nv_debug_ptx_txt":
            return ctypes.string_at(cubin + start, size).replace(b"\0", b"\n").decode()
    return ".version 8.0\n.target sm_80\n.address_size 64\n"


class Memory(Machine):
    """Each launch is an execution of its own, as the GPU back end borrows the CPU's between them."""

    poison, addresses = 0xA5, ()

    def __init__(self):
        self.slots, self.mapped, self._spare = [], {}, deque()

    def allocate(self, buffer):
        buffer.unwritten = False
        if not self._spare:
            self._spare.append(len(self.slots))
            self.slots.append(NOTHING)
        self.slots[slot := self._spare.popleft()] = buffer
        return address(ROOM + slot)

    def free(self, buffer):
        self._spare.append(slot := self.slots.index(buffer))
        self.slots[slot] = NOTHING

    begin = variable = launch = None


@lru_cache
def compiled_from(text):
    folder = cache.cached(["stand-in GPU", text], lambda folder: (folder / PTX_FILE).write_text(text))
    compiled = Compiled.describe(Program(Path(), has_host_code=True), text, "", folder, ())
    symbols = {
        name: DeviceVariable(name, each.nbytes, None)
        for name, each in ptx.parse(text).variables.items()
        if each.space != "shared" and not is_literal(name)
    }
    return replace(compiled, symbols=symbols)


class Module:
    def __init__(self, text):
        self.machine = CpuMachine(compiled_from(text))
        symbols = self.machine.compiled.symbols
        self.machine.make_room()
        self.machine.begin((), 0, ENDLESSLY)
        self.variables = {
            name: Buffer(name, self.machine.variable(name)[0].raw.copy(), False, False) for name in symbols
        }
        self.addresses = {}

    def launch(self, launch, memory):
        self.machine.begin(memory.slots, memory.poison, ENDLESSLY)
        for buffer in memory.mapped.values():
            self.machine.allocate(buffer)
        pairs = [(ours.raw, self.machine.variable(name)[0].raw) for name, ours in self.variables.items()]
        for ours, its in pairs:
            its[:] = ours
        findings = self.machine.launch(launch)
        for ours, its in pairs:
            ours[:] = its
        return findings


class StandInGpu(StandIn):
    """A method with a call's name answers it. The stand-in driver's answers serve for the rest."""

    attribute_setter, site = "", ScriptSite(())
    model = structs.replace(Model.emulated("80"), name=NAME)

    def __init__(self):
        super().__init__(Device(Memory(), self, (), Monitor(), Phase.LAUNCH), has_concurrency=False)
        self.types, self._sticky_error = ArrayTypes(self.memory), 0

    def answer(self, function, words):
        self.call = function
        try:
            if self._sticky_error and not function.startswith(("cuCtxP", "cuDevice")):
                return self._sticky_error
            if hasattr(self, function):
                return getattr(self, function)(*words) or 0
            return ANSWERS[function](self, words)
        except CallFailed as failure:
            return failure.error
        except Exception:
            traceback.print_exc()
            return LAUNCH_FAILED

    def kernel(self, function):
        module, entry = self.lookup(function, tuple)
        return function, module.machine.compiled.kernels[entry]

    def limits(self, function):
        _, kernel = self.kernel(function)
        return Limits().of_kernel(replace(kernel, static_shared=sum(kernel.shared_arrays)))

    def cuMemHostAlloc(self, result, size, *_):
        self.put(result, ctypes.c_size_t(LIBC.malloc(ctypes.c_size_t(size))))

    def cuMemFreeHost(self, start, *_):
        LIBC.free(ctypes.c_size_t(start))

    def cuMemHostRegister(self, start, size, *_):
        buffer = self.device.machine.mapped[start] = Buffer("", bytes_at(start, size), False, False)
        buffer.is_mapped = True

    def cuMemHostUnregister(self, start, *_):
        del self.device.machine.mapped[start]

    def cuModuleLoadDataEx(self, result, cubin, *_):
        self.put(result, ctypes.c_size_t(self.new_handle(Module(ptx_in(cubin)))))

    def cuModuleUnload(self, handle, *_):
        module = self.lookup(handle, Module, destroy=True)
        for name in module.addresses:
            self.device.machine.free(module.variables[name])

    def cuModuleGetFunction(self, result, handle, name, *_):
        module, entry = self.lookup(handle, Module), ctypes.string_at(name).decode()
        if entry not in module.machine.compiled.kernels:
            raise CallFailed(Error.NOT_FOUND)
        self.put(result, ctypes.c_size_t(self.new_handle((module, entry))))

    def cuModuleGetGlobal(self, result, size, handle, name, *_):
        module, name = self.lookup(handle, Module), ctypes.string_at(name).decode()
        if (buffer := module.variables.get(name)) is None:
            raise CallFailed(Error.NOT_FOUND)
        if name not in module.addresses:
            module.addresses[name] = self.device.allocate(buffer)
            self.memory.add(buffer, module.addresses[name])
        self.put(result, ctypes.c_size_t(module.addresses[name]))
        self.put(size, ctypes.c_size_t(buffer.raw.size))

    def cuLaunchKernel(self, function, *rest):
        *extents, shared = (each % 2**32 for each in rest[:7])
        module, entry = self.lookup(function, tuple)
        grid, block = tuple(extents[:3]), tuple(extents[3:])
        if any(limits_of(self, function).broken_by(grid, block, shared)):
            raise CallFailed(Error.INVALID_VALUE)
        _, start, _, size = (ctypes.c_uint64 * 4).from_address(rest[-1])
        arguments = ctypes.string_at(start, ctypes.c_size_t.from_address(size).value)
        for finding in module.launch(Launch(entry, grid, block, shared, arguments), self.device.machine):
            if finding.verdict is Verdict.TIMEOUT:
                signal.pause()
            # Hardware does not know where a shared array, a local or a variable ends.
            if finding.buffer in (None, "memory") or finding.verdict is Verdict.MISALIGNED_ACCESS:
                self._sticky_error = self._sticky_error or STICKY_ERRORS.get(finding.verdict, 0)
