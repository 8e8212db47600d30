"""From the stack of host code to its author's lines."""

import os
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from cuda_harness.build.toolchain import run_tool
from cuda_harness.findings import Location

_FRAME = re.compile(r"^(.*)\n(.*):(\d+|\?)", re.M)
_OUR_HEADERS = str(Path(__file__).parents[1] / "build")


class SourceLines:
    def __init__(self, library: Path, addresses: range, library_dirs: Sequence[str]) -> None:
        self._library = library
        self._addresses = addresses
        self._not_the_users = (*map(os.path.realpath, library_dirs), _OUR_HEADERS)
        self.site = lru_cache(maxsize=4096)(lambda stack: Site(self, stack))
        self._resolved = lru_cache(maxsize=4096)(self._resolve)

    def chain(self, stack: bytes) -> tuple[Location, ...]:
        """Innermost first."""
        return self._resolved(tuple(each for each in memoryview(stack).cast("Q") if each in self._addresses))

    def _resolve(self, returns: tuple[int, ...]) -> tuple[Location, ...]:
        if not returns:
            return ()
        calls = (hex(address - self._addresses.start - 1) for address in returns)
        frames = _FRAME.findall(run_tool("addr2line", "-fie", self._library, *calls).stdout)
        # After nvcc's stub comes the kernel's twin on the host, which has the line of its definition.
        stubs = [at for at, (function, _, _) in enumerate(frames) if "__device_stub_" in function]
        return tuple(
            Location(os.path.normpath(file), int(line))
            for _, file, line in frames[stubs[-1] + 2 if stubs else 0 :]
            if line.isdigit()
            and file.startswith("/")
            and not os.path.realpath(file).startswith(self._not_the_users)
        )


class Site:
    """Where host code stood. Finding its line takes a while, so that waits until it is asked for."""

    def __init__(self, lines: SourceLines, stack: bytes) -> None:
        self._lines, self._stack = lines, stack

    @cached_property
    def chain(self) -> tuple[Location, ...]:
        return tuple(dict.fromkeys(self._lines.chain(self._stack)))

    @property
    def locations(self) -> tuple[Location, ...]:
        return self.chain[:1]

    @property
    def details(self) -> dict[str, str]:
        """For a finding here, as the line may be in a helper."""
        return {"from": ", from ".join(map(brief, self.chain[1:4]))} if self.chain[1:] else {}

    def __str__(self) -> str:
        return " from ".join(map(brief, self.chain[:2])) or "an unknown line"


def brief(location: Location) -> str:
    return f"{Path(location.file).name}:{location.line}"
