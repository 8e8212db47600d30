"""Launch limits, each by name. The driver itself says only "invalid argument"."""

from collections.abc import Iterator
from math import prod

from msgspec import Struct

from cuda_harness.backends.protocol import Dim3


class Limits(Struct, frozen=True):
    """A device's, or one kernel's on it. The defaults are those of compute capability 8.0."""

    shared: int = 163 * 1024
    threads: int = 1024
    block: Dim3 = (1024, 1024, 64)
    grid: Dim3 = (2**31 - 1, 65535, 65535)
    kernel_threads: int = 1024
    kernel_threads_cause: str = ""
    static_shared: int = 0

    def broken_by(self, grid: Dim3, block: Dim3, shared: int) -> Iterator[str]:
        for name, extents, limits in (("grid", grid, self.grid), ("block", block, self.block)):
            for axis, extent, limit in zip("xyz", extents, limits, strict=True):
                if extent < 1:
                    yield f"the {name} is empty: {name}.{axis} is {extent}"
                elif extent > limit:
                    yield f"{name}.{axis} is {extent}, over the device's limit of {limit}"
        threads = prod(block)
        if threads > self.threads:
            yield f"the block has {threads} threads, over the device's limit of {self.threads}"
        elif threads > self.kernel_threads:
            limit_and_cause = f"{self.kernel_threads} ({self.kernel_threads_cause})"
            yield f"the block has {threads} threads, over the kernel's limit of {limit_and_cause}"
        if shared < 0:
            yield f"the dynamic shared memory is {shared} bytes"
        elif shared + self.static_shared > self.shared:
            static = f" and {self.static_shared} static" if self.static_shared else ""
            yield f"shared memory is {shared} dynamic bytes{static}, over the device's limit of {self.shared}"


def threads_with(registers: int) -> int:
    """The largest block. A warp takes registers in units of 256, from one of four files of 16,384."""
    per_warp = -(-32 * max(registers, 1) // 256) * 256
    return 32 * 4 * (16384 // per_warp)
