"""Whether a source file includes PyTorch's headers."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from cuda_harness.build import cache
from cuda_harness.build.program import Program
from cuda_harness.build.toolchain import run_tool, toolchain

_OF_PYTORCH = re.compile(rb'#\s*include\s*[<"](?:torch|ATen|c10)/')
_PYTORCHS_FOLDERS = ("torch/", "ATen/", "c10/")
_INCLUDED = re.compile(rb'#\s*include\s*[<"]([^>"\n]+)')
_FOLDER = re.compile(r"(?:^|\n)(?:-I|--include-path|-isystem)[=\n]?(.+)")
_answers: dict[str, bool] = {}


def uses_pytorch(program: Program, options: Sequence[str]) -> bool:
    """False for bare kernels whose `options` supply the headers, as those need nothing of ours."""
    texts = list(_texts(program, options))
    if not any(map(_OF_PYTORCH.search, texts)):
        return False
    key = cache.digest([program.source, program.defines, program.has_host_code, options, sorted(texts)])
    if key not in _answers:
        _answers[key] = _is_really_included(program, options)
    return _answers[key]


def _texts(program: Program, options: Sequence[str]) -> Iterator[bytes]:
    """Of the source and of its own headers, whatever `#if` they stand under."""
    folders = [Path(each) for listed in _FOLDER.findall("\n".join(options)) for each in listed.split(",")]
    files, names = [program.source], set()
    for file in files:
        is_given = file is program.source and program.text is not None
        yield (text := os.fsencode(program.text or "") if is_given else file.read_bytes())
        for name in map(os.fsdecode, _INCLUDED.findall(text)):
            if name not in names and not name.startswith(_PYTORCHS_FOLDERS):
                names.add(name)
                files += filter(
                    os.path.isfile, {each / name for each in (file.parent, files[0].parent, *folders)}
                )


def _is_really_included(program: Program, options: Sequence[str]) -> bool:
    with cache.staging() as folder:
        (folder / "kernel.cu").write_bytes(os.fsencode(program.preamble()))
        listed = run_tool(toolchain().nvcc, *options, "-M", "kernel.cu", cwd=folder)
    return bool(listed.returncode) or (program.has_host_code and "/c10/" in listed.stdout)
