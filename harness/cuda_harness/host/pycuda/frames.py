"""From Python's stack to its author's lines."""

import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from types import FrameType

from cuda_harness.findings import Location
from cuda_harness.host.sites import Site

_START = str(Path(__file__).with_name("process.py"))


class ScriptSite(Site):
    def __init__(self, chain: tuple[Location, ...]) -> None:
        self.chain = chain


_site = lru_cache(maxsize=4096)(ScriptSite)


def site_of(places: Iterable[tuple[FrameType, int]]) -> Site:
    """Innermost first."""
    chain = (Location(frame.f_code.co_filename, line) for frame, line in places if is_the_users(frame))
    return _site(tuple(dict.fromkeys(chain)))


def current_site() -> Site:
    return site_of((frame, frame.f_lineno) for frame in frames())


def frames() -> Iterator[FrameType]:
    """Of the running script, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename != _START:
        yield frame
        frame = frame.f_back


def is_the_users(frame: FrameType) -> bool:
    return is_own_file(frame.f_code.co_filename)


@cache
def is_own_file(file: str) -> bool:
    """Not of Python, of an installed package, or of the harness."""
    return os.path.isabs(file) and not os.path.realpath(file).startswith(_library_dirs())  # noqa: PTH117


def file_of(module: object) -> str:
    """Without asking it, as a lazy module would load."""
    return str(getattr(module, "__dict__", {}).get("__file__") or "")


def name_of(value: object) -> str | None:
    """That of a variable which holds it, where the script stands."""
    own = (frame for frame in frames() if is_the_users(frame))
    return next((name for frame in own for name, each in frame.f_locals.items() if each is value), None)


@cache
def _library_dirs() -> tuple[str, ...]:
    packages = [each for name in ("pycuda", "pytools", "numpy") if (each := find_spec(name))]
    folders = [
        *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
        *(each for each in sys.path if each.endswith(("site-packages", "dist-packages"))),
        *(folder for each in packages for folder in each.submodule_search_locations or ()),
        str(Path(__file__).parents[2]),
    ]
    return tuple(os.path.realpath(folder) + os.sep for folder in folders)
