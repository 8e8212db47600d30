"""Compiling a program once, until it or any file that it includes changes."""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from cuda_harness.build import cache
from cuda_harness.build.compiled import Compiled, read_ptx
from cuda_harness.build.diagnostics import compile_error, reject_redefinitions
from cuda_harness.build.program import Program
from cuda_harness.build.toolchain import run_tool, toolchain
from cuda_harness.errors import CaseError

Compiler = Callable[[str, Sequence[str], Path], tuple[bool, str]]
"""Given source, flags and a folder, leaves `kernel.ptx` there. Returns success and what nvcc printed."""

_MANIFEST = "manifest.json"
_KEPT = {"kernel.ptx", "kernel.cubin"}
_LINE_MARKER = re.compile(r'^# \d+ "(.*)".*', re.M)
_ENVIRONMENT = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH")


def compile_ptx(program: Program, arch: str, debug: bool) -> Compiled:
    """`arch` is as in "80". Debug PTX has every access of the source, and no other."""
    flags = ["-ptx", f"-arch=compute_{arch}", "-G" if debug else "-lineinfo"]

    def nvcc(source: str, options: Sequence[str], folder: Path) -> tuple[bool, str]:
        (folder / "kernel.cu").write_text(source, "utf-8")
        result = run_tool(toolchain().nvcc, *without_targets(options), *flags, "kernel.cu", cwd=folder)
        return result.returncode == 0, result.stdout

    return compile_with(nvcc, program, flags)


def compile_with(compiler: Compiler, program: Program, key: Sequence[str]) -> Compiled:
    """`key` says all that sets `compiler` apart from others."""
    environment = [os.environ.get(name) for name in _ENVIRONMENT]
    code = cache.code_digest("build", "ptx")
    shelf = cache.root() / cache.digest([program, *key, toolchain(), environment, code])
    if hit := _lookup(shelf):
        return hit
    with cache.locked(shelf.name):
        return _lookup(shelf) or _compile(compiler, program, shelf)


def preprocess(program: Program) -> str:
    """The user's own code as the device compiler gets it, without the toolkit's and the system's headers."""
    with cache.staging() as folder:
        (folder / "kernel.cu").write_text(program.wrapper(), "utf-8")
        options = [*without_targets(program.options), "-I", str(program.source.parent), "-arch=compute_80"]
        result = run_tool(toolchain().nvcc, *options, "-E", "kernel.cu", "-o", "kernel.ii", cwd=folder)
        if result.returncode:
            raise compile_error(program, result.stdout)
        _, *pieces = _LINE_MARKER.split((folder / "kernel.ii").read_text("utf-8", errors="replace"))
    files, texts = pieces[::2], pieces[1::2]
    libraries = _library_dirs(files)
    return "".join(text for file, text in zip(files, texts, strict=True) if not file.startswith(libraries))


def without_targets(options: Sequence[str]) -> list[str]:
    """The back end chooses the architecture, so flags pasted from a Makefile must not."""
    flag = re.compile(r"-arch|-code|-gencode|--gpu-architecture|--gpu-code|--generate-code")
    return [
        option
        for previous, option in zip(["", *options], options, strict=False)
        if not flag.fullmatch(option.partition("=")[0]) and not flag.fullmatch(previous)
    ]


def _lookup(shelf: Path) -> Compiled | None:
    for manifest in shelf.glob(f"*/{_MANIFEST}"):
        try:
            compiled = msgspec.json.decode(manifest.read_bytes(), type=Compiled)
            if all(
                _fingerprint(file, compiled.library_dirs) == mark for file, mark in compiled.files.items()
            ):
                return compiled
        except (OSError, msgspec.DecodeError):
            continue  # A file is gone, so this entry is out of date.
    return None


def _compile(compiler: Compiler, program: Program, shelf: Path) -> Compiled:
    with cache.staging() as folder:
        started = time.time()
        listing = folder / "kernel.d"
        options = [*program.options, "-I", str(program.source.parent), "-MD", "-MF", str(listing)]
        succeeded, output = compiler(program.wrapper(), options, folder)
        reject_redefinitions(program, output)
        if not succeeded:
            raise compile_error(program, output)
        included = _dependencies(listing)
        library_dirs = _library_dirs(included)
        files = {file: _fingerprint(file, library_dirs) for file in included}
        if edited := [file for file in included if started < Path(file).stat().st_mtime <= time.time()]:
            raise CaseError(f"{edited[0]} changed while it was being compiled. Run the test again.")
        entry = shelf / folder.parent.name
        compiled = Compiled.describe(program, read_ptx(folder), entry, library_dirs, files)
        for leftover in folder.iterdir():
            if leftover.name not in _KEPT:
                leftover.unlink()
        (folder / _MANIFEST).write_bytes(msgspec.json.encode(compiled))
        _forget_old_entries(shelf)
        cache.publish(folder, entry)
    return compiled


def _forget_old_entries(shelf: Path, keep: int = 3) -> None:
    """A few stay, as another run may be using one and an edit is often undone."""
    for entry in sorted(shelf.glob("*"), key=lambda entry: entry.stat().st_mtime)[:-keep]:
        shutil.rmtree(entry, ignore_errors=True)


def _dependencies(listing: Path) -> list[str]:
    """The files of a make rule, less the first, which is our wrapper."""
    _, _, rule = os.fsdecode(listing.read_bytes()).partition(" : ")
    names = [line.rstrip("\\").strip().replace("\\ ", " ") for line in rule.splitlines()]
    return [name for name in names[1:] if Path(name).is_absolute() and Path(name).exists()]


def _library_dirs(included: Sequence[str]) -> tuple[str, ...]:
    toolkit = [str(Path(file).parent) for file in included if file.endswith("/cuda_runtime.h")]
    return (*toolkit, "/usr/include", "/usr/lib", str(cache.root()))


def _fingerprint(file: str, library_dirs: tuple[str, ...]) -> str:
    """Hashing the toolkit's hundreds of headers would cost more than the rest of a warm test."""
    if file.startswith(library_dirs):
        status = os.stat(file)  # noqa: PTH116
        return f"{status.st_size}:{status.st_mtime_ns}"
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()
