"""A loaded cubin: what the plain and the checked builds have in common."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from cuda_harness.backends.buffer import Buffer, blank
from cuda_harness.backends.gpu.arena import Memory, allocate
from cuda_harness.backends.gpu.gpu import Gpu
from cuda_harness.backends.gpu.machine import GpuMachine, cause_of
from cuda_harness.backends.protocol import Conditions, Launch, relocated
from cuda_harness.build import Compiled
from cuda_harness.errors import Unsupported
from cuda_harness.findings import Finding, Verdict
from cuda_harness.ptx import display_name


class LoadedModule(GpuMachine):
    def __init__(self, gpu: Gpu, compiled: Compiled, cubin: bytes, memory: Memory) -> None:
        super().__init__(gpu, compiled, memory)
        self.module = self.driver.module_from_buffer(cubin)
        self.functions = {
            name: self.module.get_function(kernel.entry) for name, kernel in compiled.kernels.items()
        }
        for name, function in self.functions.items():
            function.prepare([f"{compiled.kernels[name].parameter_bytes}s"])
            most = gpu.limits.shared - function.shared_size_bytes
            function.set_attribute(self.driver.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, most)
        names = {*compiled.mutable_variables, *(symbol.name for symbol in compiled.symbols.values())}
        self._variables = {name: found for name in names if (found := self._snapshot(name))}

    def begin(self, buffers: Sequence[Buffer], poison: int, conditions: Conditions) -> None:
        super().begin(buffers, poison, conditions)
        self._allocations: dict[Buffer, Any] = {}
        self._reset_variables()

    def take_over(self, other: Self, is_new: bool) -> None:
        self.memory, self.poison, self.addresses = other.memory, other.poison, other.addresses
        self.real_addresses, self._allocations = other.real_addresses, other._allocations
        if is_new:
            self._reset_variables()

    def variable(self, name: str) -> tuple[Buffer, int]:
        variable = self.compiled.symbols[name]
        buffer = Buffer(display_name(variable.name), blank(variable.nbytes), is_input=False, unwritten=False)
        buffer.is_typed = False
        if variable.name not in self._variables:  # No kernel uses it.
            return buffer, self.allocate(buffer)
        self.real_addresses[buffer] = self._variables[variable.name][0]
        return buffer, self.real_addresses[buffer]

    def allocate(self, buffer: Buffer) -> int:
        self._allocations[buffer] = allocate(self.driver, max(buffer.raw.size, 1))
        address = self.real_addresses[buffer] = int(self._allocations[buffer])
        self.driver.memset_d8(address, self.poison if buffer.unwritten else 0, buffer.raw.size)
        return address

    def free(self, buffer: Buffer) -> None:
        self._allocations.pop(buffer).free()

    def address_of(self, variable: str) -> int | None:
        """None if the assembler dropped it as unused."""
        try:
            return int(self.module.get_global(variable)[0])
        except self.driver.LogicError:
            return None

    def start(self, launch: Launch, shared: int) -> Finding | None:
        parameters = relocated(launch.parameters, launch.pointers, self.addresses)
        self.memory.touch()
        try:
            self.functions[launch.kernel].prepared_call(
                launch.grid, launch.block, parameters, shared_size=shared
            )
        except self.driver.MemoryError:
            raise Unsupported("the GPU has too little free memory for the kernel's stack") from None
        except self.driver.Error as error:
            message = f"the driver refused to launch {launch.kernel}: {cause_of(error)}"
            return Finding(Verdict.INVALID_LAUNCH, message)
        return None

    def _reset_variables(self) -> None:
        for address, initial in self._variables.values():
            self.driver.memcpy_htod(address, np.frombuffer(initial, np.uint8))

    def _snapshot(self, variable: str) -> tuple[int, bytes] | None:
        if (address := self.address_of(variable)) is None:
            return None
        contents = np.empty(self.module.get_global(variable)[1], np.uint8)
        self.driver.memcpy_dtoh(contents, address)
        return address, contents.tobytes()
