"""From the text that a script gives PyCUDA to a program that the back ends can build."""

import re
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from cuda_harness.build import Program, compile_ptx
from cuda_harness.build.compiler import without_targets
from cuda_harness.findings import Location
from cuda_harness.host.pycuda.frames import current_site, file_of, frames, is_own_file
from cuda_harness.host.pycuda.lines import Passage, located, passages_in
from cuda_harness.ptx import demangled
from cuda_harness.spec import absolute_options

_CUDA_FILES = ("*.cu", "*.cuh", "*.cpp", "*.c", "*.h", "*/*.cu", "*/*.cuh")
_GENERATORS = ("pycuda.elementwise", "pycuda.reduction", "pycuda.scan", "pycuda.curandom", "pycuda.sparse")
_BUILT_INS = {"pycuda.gpuarray", "pycuda.cumath", "pycuda.curandom"}
_UNNAMABLE = re.compile(r"_Z[ZGT]|__(cuda|nv)|_ZN\d+_INTERNAL_.*(cuda|thrust|cub)")
_TEMPLATE_OR_PARAMETERS = re.compile(r"[<>(]")


class Source(NamedTuple):
    program: Program
    kernels: dict[str, str]
    symbols: dict[str, str]
    """Both from the mangled name to that in C++."""
    in_lock_step: str | None
    """The shared array with which PyCUDA's own reductions count on a warp moving as one."""


class Sources:
    """Those of one script."""

    def __init__(self, script: Program, arch: int, library_dir: str) -> None:
        self.script, self._arch = script, str(arch)
        self._in_a_library = Location(f"{library_dir}/pycuda.cu", 1)
        self._known: dict[object, Source] = {}
        self.first_at: dict[object, Source] = {}
        """For each turn of the script at the compiler."""
        self._passages_in = cache(lambda file: list(passages_in(file)))

    def has(self, text: str, options: Sequence[str]) -> bool:
        return (text, *options) in self._known

    def get(self, text: str, options: Sequence[str]) -> Source:
        """For a call of the compiler that the script is making."""
        if not self.has(text, options):
            self._known[text, *options] = self._read(text, options)
        return self._known[text, *options]

    def _read(self, text: str, options: Sequence[str]) -> Source:
        callers = [each.f_globals.get("__name__", "") for each in frames()]
        is_generated = any(name.startswith(_GENERATORS) for name in callers)
        own_options = absolute_options(without_targets(options), Path.cwd())
        site = next(iter(current_site().chain), Location(str(self.script.source), 1))
        passages = self._passages(site) if _BUILT_INS.isdisjoint(callers) else ()
        # PyCUDA's own lines count as a library's, so that a finding there points at the launch.
        text = located(text, passages, site, self._in_a_library if is_generated else None)
        program = Program(self.script.source, (), (), self.script.defines, text=text)
        program = replace(program, options=(*own_options, *self.script.options, *_curand_headers()))
        listing = compile_ptx(replace(program, has_host_code=True), self._arch, debug=False)
        kernels, symbols = _cpp_names(list(listing.kernels)), _cpp_names(list(listing.symbols))
        program = replace(program, kernels=tuple(kernels.values()), symbols=tuple(symbols.values()))
        return Source(program, kernels, symbols, "sdata" if "pycuda.reduction" in callers else None)

    def _passages(self, site: Location) -> Iterator[Passage]:
        """Of the script, of the modules that it has imported, and of the CUDA files beside them."""
        imported = filter(is_own_file, map(file_of, list(sys.modules.values())))
        files = [self.script.source, *(Path(name) for name in imported if name.endswith(".py"))]
        for folder in (self.script.source.parent, Path(site.file).parent):
            files += sorted(file for pattern in _CUDA_FILES for file in folder.glob(pattern))
        return (each for file in dict.fromkeys(files) if file.is_file() for each in self._passages_in(file))


def _curand_headers() -> list[str]:
    """Those of NVIDIA's wheel, which `cuda-harness install-pycuda` adds to a toolkit that has none."""
    found = (each for entry in sys.path for each in Path(entry).glob("nvidia/*/include/curand_kernel.h"))
    return [f"-Xcompiler=-idirafter,{each.parent}" for each in found][:1]


def _cpp_names(mangled: Sequence[str]) -> dict[str, str]:
    """Less those that cannot be named: a function's static variables, and the compiler's own."""
    texts = (each.replace("(anonymous namespace)::", "") for each in demangled(mangled))
    pairs = zip(mangled, texts, strict=True)
    return {name: _without_signature(text) for name, text in pairs if not _UNNAMABLE.match(name)}


def _without_signature(declaration: str) -> str:
    depth = 0
    for mark in _TEMPLATE_OR_PARAMETERS.finditer(declaration):
        if mark[0] == "(" and not depth:
            return declaration[: mark.start()].removeprefix("void ")
        depth += (mark[0] == "<") - (mark[0] == ">")
    return declaration
