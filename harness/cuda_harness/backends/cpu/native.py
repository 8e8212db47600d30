"""Compiling the runtime and each translated program, through the disk cache."""

import ctypes
import platform
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cuda_harness.backends.cpu.abi import Mode
from cuda_harness.build import Compiled
from cuda_harness.build.cache import cached, code_digest, load, store
from cuda_harness.build.compiled import Locals
from cuda_harness.build.toolchain import run_tool
from cuda_harness.errors import Unavailable
from cuda_harness.findings import Location
from cuda_harness.ptx.flow import source_lines

_RUNTIME_SOURCES = Path(__file__).with_name("runtime")
_RUNTIME = "libharness_cpu.so"
_PROGRAM = "program.so"
_FLAGS = (
    *("-std=gnu11", "-shared", "-fPIC", "-pipe", "-fvisibility=hidden", "-fno-plt", f"-I{_RUNTIME_SOURCES}"),
    # PTX wraps around and rounds every operation, and registers are reinterpreted freely.
    *("-fwrapv", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-math-errno"),
    "-fno-stack-protector",
)


@dataclass(frozen=True)
class Manifest:
    """What the host needs to know of a translated program, so that a cached one needs no parsing."""

    locations: list[Location | None]
    """By site."""
    variables: list[str]
    """The mangled names, in order of region."""
    dynamic_shared: list[str | None]
    """What each kernel calls it."""
    locals: list[str]
    """By the number of a frame. The first is empty, and stands for all that have no name."""
    source_lines: list[Location]


@cache
def runtime() -> ctypes.CDLL:
    return ctypes.CDLL(str(_runtime_path()))


def load_program(compiled: Compiled, mode: Mode = Mode.USUAL) -> tuple[ctypes.CDLL, Manifest]:
    runtime()  # The program finds it already loaded.
    entries = [kernel.entry for kernel in compiled.kernels.values()]
    symbols = [variable.name for variable in compiled.symbols.values()]
    key = ("cpu program", compiled.digest, compiled.library_dirs, entries, symbols, mode.name, *_builder())
    folder = cached(key, lambda folder: _build_program(compiled, entries, symbols, mode, folder))
    return ctypes.CDLL(str(folder / _PROGRAM)), load(folder, Manifest)


@cache
def _compiler() -> str:
    if platform.machine() not in ("x86_64", "aarch64"):
        raise Unavailable(f"the CPU back end runs on x86-64 and AArch64, not on {platform.machine()}")
    if not (path := shutil.which("gcc") or shutil.which("cc") or shutil.which("clang")):
        raise Unavailable("the CPU back end needs a C compiler, but gcc, cc and clang are not on PATH")
    return path


@cache
def _builder() -> tuple[str, ...]:
    version = run_tool(_compiler(), "--version").stdout
    return version, platform.machine(), code_digest("backends/cpu", "ptx")


def _compile(*arguments: str | Path) -> None:
    result = run_tool(_compiler(), *_FLAGS, *arguments, "-lm")
    if result.returncode:
        raise RuntimeError(f"the C compiler failed on the CPU back end's code:\n{result.stdout[:4000]}")


def _runtime_path() -> Path:
    def build(folder: Path) -> None:
        # As one unit, so that the checks are inlined across files.
        unit = folder / "unit.c"
        unit.write_text("".join(f'#include "{file}"\n' for file in sorted(_RUNTIME_SOURCES.rglob("*.c"))))
        _compile("-O2", f"-Wl,-Bsymbolic,-soname,{_RUNTIME}", unit, "-o", folder / _RUNTIME)

    sources = code_digest("backends/cpu/runtime", "build/decisions")
    return cached(("cpu runtime", sources, _FLAGS, *_builder()[:2]), build) / _RUNTIME


def _build_program(
    compiled: Compiled, entries: list[str], symbols: list[str], mode: Mode, folder: Path
) -> None:
    # Imported late: a run whose programs are all cached never needs it.
    from cuda_harness.backends.cpu.translate import translate

    module = compiled.module(Locals.USERS_SEPARATE)
    translation = translate(module, entries, symbols, mode)
    source = folder / "program.c"
    source.write_text(translation.source)
    level = "-O1" if translation.is_worth_optimising else "-O0"
    _compile(level, "-w", source, _runtime_path(), "-Wl,-z,defs", "-o", folder / _PROGRAM)
    layout = translation.layout
    names = [variable.name for variable in layout.variables]
    dynamic_shared = [layout.dynamic_shared_name(entry) for entry in entries]
    store(
        folder,
        Manifest(layout.locations, names, dynamic_shared, list(layout.local_numbers), source_lines(module)),
    )
