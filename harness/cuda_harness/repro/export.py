"""Putting the program together, with the commands that show its fault."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cuda_harness.build.toolchain import toolchain
from cuda_harness.errors import CaseError
from cuda_harness.example.data import Data
from cuda_harness.example.request import Reply
from cuda_harness.findings import Verdict
from cuda_harness.repro.inlining import inlined
from cuda_harness.repro.literals import Tables, comment
from cuda_harness.repro.recording import record
from cuda_harness.repro.statements import NO_POISON, Main

_SIGNATURE = "Exported by cuda-harness repro: "
_SUPPORT = Path(__file__).with_name("support.cuh")
# The source's own host code may call libraries or other files. Nothing here calls it, so it is dropped.
_FLAGS = (
    "-g",
    "-G",
    "-arch=native",
    "-Xcompiler=-ffunction-sections,-fdata-sections",
    "-Xlinker=--gc-sections",
)
_MEMCHECK = "compute-sanitizer --padding 256 {}"
_SHOWN_BY = {
    Verdict.MISALIGNED_ACCESS: _MEMCHECK,
    Verdict.OUT_OF_BOUNDS_WRITE: _MEMCHECK,
    Verdict.OUT_OF_BOUNDS_READ: _MEMCHECK,
    Verdict.DEVICE_ASSERT: "cuda-gdb -ex run {}",
    Verdict.CRASH: "cuda-gdb -ex run {}",
    Verdict.UNDEFINED_BEHAVIOR: _MEMCHECK,
    Verdict.BARRIER_DIVERGENCE: "compute-sanitizer --tool synccheck {}",
    Verdict.HOST_ERROR: _MEMCHECK,
    Verdict.TIMEOUT: "cuda-gdb -ex run {}  # Ctrl-C shows where it is.",
    Verdict.RACE: "compute-sanitizer --tool racecheck {}  # It sees shared memory only, and no streams.",
    Verdict.UNINITIALIZED_READ: f"compute-sanitizer --tool initcheck {{}} {NO_POISON}",
}


def export(data: Data, reply: Reply, title: str, output: Path) -> str:
    """Writes `output`, and large arrays beside it. Returns what to tell the user."""
    _check_destination(output)
    tables = Tables(output)
    with np.errstate(all="ignore"):
        recording = record(data)
        main = Main(data, recording, tables)
    source, options = inlined(recording.program, recording.compiled.library_dirs)

    def notes(nvcc: list[str]) -> str:
        return "\n".join(_notes(reply, output, [*nvcc, *_FLAGS, *options], main.unchecked))

    kind = f", data: {reply.kind}" if data.is_of_its_kind() else ""
    sections = [
        comment(f"{_SIGNATURE}{title}{kind}\n\n{notes(['nvcc'])}"),
        _SUPPORT.read_text("utf-8").strip(),
        f"#define main repro_unused_main\n{source}#undef main",
        *tables.definitions,
        main.text,
    ]
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text("\n\n".join(sections) + "\n", "utf-8", "surrogateescape")
    for path, contents in tables.files.items():
        contents.tofile(path)
    written = ", ".join(map(str, [output, *tables.files]))
    return f"Wrote {written}\n\n{notes(toolchain().linking_command)}"


def _check_destination(output: Path) -> None:
    if output.suffix != ".cu":
        raise CaseError(f"{output} must end in .cu, as nvcc goes by the name")
    if output.exists() and not output.read_bytes().startswith(f"// {_SIGNATURE}".encode()):
        raise CaseError(f"{output} exists, and is not an earlier export. Choose another with --output.")


def _notes(reply: Reply, output: Path, nvcc: list[str], unchecked: list[str]) -> Iterator[str]:
    for finding in reply.findings:
        if finding.verdict is reply.verdict and not finding.noted:
            where = ", ".join(f"{Path(at.file).name}:{at.line}" for at in finding.locations)
            yield f"{finding.verdict}: {finding.message}{f' ({where})' if where else ''}\n"
            break
    source, program = f"./{output.name}", f"./{output.stem}"
    yield "In its folder:"
    yield "  " + shlex.join([*nvcc, source, "-o", program])
    yield "  " + _SHOWN_BY.get(reply.verdict, "{}").format(shlex.quote(program))
    if unchecked:
        yield f"\nThe program does not compare the values of {', '.join(unchecked)}."
