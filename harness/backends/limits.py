"""Launch limits, each by name. The driver itself says only "invalid argument"."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import prod

from harness.backends.protocol import Dim3


@dataclass(frozen=True)
class Limits:
    """A device's, or one kernel's on it. The defaults are those of compute capability 8.0."""

    shared: int = 163 * 1024
    threads: int = 1024
    block: Dim3 = (1024, 1024, 64)
    grid: Dim3 = (2**31 - 1, 65535, 65535)
    kernel_threads: int = 1024
    kernel_threads_cause: str = ""
    static_shared: int = 0

    def broken_by(self, grid: Dim3, block: Dim3, shared: int) -> Iterator[str]:
        yield from _broken_extents("grid", grid, self.grid)
        yield from _broken_extents("block", block, self.block)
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


@lru_cache
def _broken_extents(name: str, extents: Dim3, limits: Dim3) -> list[str]:
    return [
        f"the {name} is empty: {name}.{axis} is {extent}"
        if extent < 1
        else f"{name}.{axis} is {extent}, over the device's limit of {limit}"
        for axis, extent, limit in zip("xyz", extents, limits, strict=True)
        if not 1 <= extent <= limit
    ]
