"""A loaded cubin: what the plain and the checked builds have in common."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from cuda_harness.backends.gpu.arena import Memory, copy_in
from cuda_harness.backends.gpu.gpu import Gpu
from cuda_harness.backends.protocol import Allowance, Buffer, Launch
from cuda_harness.build import Compiled
from cuda_harness.errors import Unsupported
from cuda_harness.findings import Finding, Verdict

_FAULTS = {"misaligned address": Verdict.MISALIGNED_ACCESS, "device-side assert": Verdict.DEVICE_ASSERT}


class LoadedModule:
    steps = 0

    def __init__(self, device: Gpu, compiled: Compiled, cubin: bytes, memory: Memory) -> None:
        self.device = device
        self.driver = device.driver
        self.compiled = compiled
        self.memory = memory
        self.module = self.driver.module_from_buffer(cubin)
        self.functions = {
            name: self.module.get_function(kernel.entry) for name, kernel in compiled.kernels.items()
        }
        for name, function in self.functions.items():
            function.prepare([f"{compiled.kernels[name].parameter_bytes}s"])
            most = device.limits.shared - function.shared_size_bytes
            function.set_attribute(self.driver.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, most)
        names = {*compiled.mutable_variables, *(symbol.name for symbol in compiled.symbols.values())}
        self._variables = {name: found for name in names if (found := self._snapshot(name))}

    def begin(
        self, buffers: Sequence[Buffer], symbols: Mapping[str, bytes], poison: int, allowance: Allowance
    ) -> None:
        self.memory.place(buffers, poison)
        values = {self.compiled.symbols[name].name: value for name, value in symbols.items()}
        for name, (address, initial) in self._variables.items():
            value = values.get(name, b"")
            self.driver.memcpy_htod(address, np.frombuffer(value + initial[len(value) :], np.uint8))

    def download(self) -> None:
        self.memory.download()

    def upload(self, changed: Mapping[int, NDArray[np.bool_]]) -> None:
        for index in changed:
            self.memory.touch()
            copy_in(self.driver, self.memory.addresses[index], self.memory.buffers[index])

    def address_of(self, variable: str) -> int | None:
        """None if the assembler dropped it as unused."""
        try:
            return int(self.module.get_global(variable)[0])
        except self.driver.LogicError:
            return None

    def run(self, launch: Launch, pointers: Sequence[int], shared: int) -> Finding | None:
        """Waits for the kernel. `pointers` is what it is to see as each buffer's address."""
        function, parameters = self.functions[launch.kernel], launch.parameters_for(pointers)
        self.memory.touch()
        try:
            function.prepared_call(launch.grid, launch.block, parameters, shared_size=shared)
        except self.driver.MemoryError:
            raise Unsupported("the GPU has too little free memory for the kernel's stack") from None
        except self.driver.Error as error:
            return Finding(
                Verdict.INVALID_LAUNCH, f"the driver refused to launch {launch.kernel}: {_cause(error)}"
            )
        try:
            self.queue_results()
            self.device.context.synchronize()
        except self.driver.Error as error:
            self.device.lost = True
            verdict = next(
                (verdict for text, verdict in _FAULTS.items() if text in str(error)), Verdict.CRASH
            )
            return Finding(verdict, f"{launch.kernel} ended with: {_cause(error)}")
        return None

    def queue_results(self) -> None:
        """Starts the copies that follow a launch, so that one wait serves the kernel and them."""

    def _snapshot(self, variable: str) -> tuple[int, bytes] | None:
        if (address := self.address_of(variable)) is None:
            return None
        contents = np.empty(self.module.get_global(variable)[1], np.uint8)
        self.driver.memcpy_dtoh(contents, address)
        return address, contents.tobytes()


def _cause(error: Exception) -> str:
    return str(error).partition("failed: ")[2] or str(error)
