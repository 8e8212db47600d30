"""Build a whole program with its own main, and run it once with every check. It needs no spec and no GPU.

Flags that are not listed here go to nvcc, and what follows -- to the program. The exit status is 1 after a
finding, 2 if the program could not be built or checked, and otherwise the program's own.
"""

import atexit
import ctypes
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cuda_harness.backends.emulation import CpuBuilds
from cuda_harness.backends.protocol import Builds, Machine
from cuda_harness.build import Program
from cuda_harness.errors import CaseError, OverBudget, Unsupported, WorkerSpent
from cuda_harness.findings import Check, Finding, Location
from cuda_harness.host import ProgramRun
from cuda_harness.report.text import render_finding
from cuda_harness.report.words import counted, printable
from cuda_harness.spec import absolute_options
from cuda_harness.spec.source import read_source
from cuda_harness.spec.span import shown

_SOURCES = (".cu", ".cpp", ".cc", ".cxx", ".c")
_OUTPUT_FLAGS = ("-o", "--output-file")
_MOST_NOTES = 5


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE.cu... [nvcc flags] [-- ARGS]"
    parser.allow_abbrev = False
    parser.add_argument(
        "--cuda-backend",
        choices=("auto", "cpu", "gpu"),
        default="auto",
        help="auto is the CPU, which has every check; gpu is much faster, but sees no races",
    )


def parse(parser: ArgumentParser, words: Sequence[str]) -> Namespace:
    """nvcc's flags and their values have to stay in order among the files."""
    end = words.index("--") if "--" in words else len(words)
    arguments, rest = parser.parse_known_args(words[:end])
    arguments.program_arguments = words[end + 1 :]
    pairs = zip(["", *rest], rest, strict=False)
    rest = [word for previous, word in pairs if previous not in _OUTPUT_FLAGS and word not in _OUTPUT_FLAGS]
    arguments.files = [word for word in rest if word.endswith(_SOURCES) and not word.startswith("-")]
    arguments.flags = [word for word in rest if word not in arguments.files]
    if not arguments.files:
        parser.error("name a .cu file")
    return arguments


def run(arguments: Namespace) -> int:
    first, *others = dict.fromkeys(read_source(name, Path.cwd(), _error).path for name in arguments.files)
    options = absolute_options(arguments.flags, Path.cwd())
    program = Program(first, options=options, has_host_code=True, other_sources=tuple(others))
    device, lack, usual_handler = None, "", signal.getsignal(signal.SIGINT)
    try:
        builds, machine = _build(program, arguments.cuda_backend == "gpu")
        for warning in builds.warnings:
            _say(f"warning: {warning}")
        device = ProgramRun(machine, builds, _tell)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's own would wait for the kernel to end.
        status = device.run([f"./{first.stem}", *arguments.program_arguments])
    except (Unsupported, OverBudget, WorkerSpent) as cause:
        lack, status = f"the program could not be checked to its end: {cause}", 2
    finally:
        signal.signal(signal.SIGINT, usual_handler)
    has_findings = device is not None and _sum_up(device)
    if lack:
        _say(lack)
    return 1 if has_findings else status


def _error(problem: str, hint: str) -> CaseError:
    return CaseError(f"{problem}\n\n{hint}".strip())


def _build(program: Program, on_gpu: bool) -> tuple[Builds, Machine]:
    if not on_gpu:
        return (emulated := CpuBuilds(program)), emulated.main
    from cuda_harness.backends.gpu import CheckedBuilds, Gpu

    gpu = Gpu()
    atexit.register(gpu.context.pop)
    builds = CheckedBuilds(gpu, program)
    return builds, builds.bounds_checker(optimized=False)


def _tell(finding: Finding) -> None:
    if not finding.noted:
        locations = tuple(Location(shown(Path(each.file)), each.line) for each in finding.locations)
        _say(render_finding(replace(finding, locations=locations)) + "\n", before="\n")


def _sum_up(device: ProgramRun) -> int:
    """Returns the number of findings."""
    notes = [finding for finding in device.findings if finding.noted]
    for note in notes[:_MOST_NOTES]:
        where = "".join(f" ({shown(Path(each.file))}:{each.line})" for each in note.locations[:1])
        _say(f"note: {note.message}{where}")
    if len(notes) > _MOST_NOTES:
        _say(f"{counted(len(notes) - _MOST_NOTES, 'more note')} like these")
    count = len(device.findings) - len(notes)
    launches = f"{len(device.launches):,} launch{'es' * (len(device.launches) != 1)}"
    lacking = (
        ""
        if Check.RACES in device.machine.checks
        else "; races, barriers and uninitialised reads were not checked"
    )
    stopped = "; the program was stopped there" if device.has_ended and count else ""
    found = counted(count, "finding") if count else "no findings"
    _say(f"{found} in {launches} on the {device.builds.model.name}{lacking}{stopped}")
    return count


def _say(text: str, before: str = "") -> None:
    ctypes.CDLL(None).fflush(None)
    print(f"{before}cuda-harness: {printable(text)}", file=sys.stderr, flush=True)
