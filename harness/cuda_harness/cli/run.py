"""Run a program with its own main, or a PyCUDA script, once with every check. It needs no spec and no GPU.

Flags that are not listed here go to nvcc, and what follows -- to the program. The exit status is 1 after a
finding, 2 if the program could not be built or checked, and otherwise the program's own.
"""

import ctypes
import os
import signal
import sys
import traceback
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import NoReturn

from msgspec import structs

from cuda_harness.architectures import ARCHITECTURES, NAMES
from cuda_harness.backends.emulation import CpuBackend
from cuda_harness.backends.modules import ScriptBuilds
from cuda_harness.backends.protocol import Backend, Builds, Machine
from cuda_harness.build import Program
from cuda_harness.build.compiler import without_targets
from cuda_harness.errors import CaseError, OverBudget, Unavailable, Unsupported, WorkerSpent
from cuda_harness.findings import Check, Finding, Location, Verdict
from cuda_harness.host import ProgramRun
from cuda_harness.report.text import render_finding
from cuda_harness.report.words import counted, printable
from cuda_harness.runner.recovery import SIGNALS_OF_A_FAULT
from cuda_harness.spec import absolute_options
from cuda_harness.spec.source import read_source
from cuda_harness.spec.span import shown

_SOURCES = (".cu", ".cpp", ".cc", ".cxx", ".c", ".py")
_OUTPUT_FLAGS = ("-o", "--output-file")
_MOST_NOTES = 5
_SET_PARENT_DEATH_SIGNAL = 1


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s (FILE.cu... | SCRIPT.py) [nvcc flags] [-- ARGS]"
    parser.allow_abbrev = False
    parser.add_argument(
        "--cuda-backend",
        choices=("auto", "cpu", "gpu"),
        default="auto",
        help="auto is the CPU, which has every check; gpu is much faster, but sees no races",
    )
    parser.add_argument("--cuda-arch", choices=NAMES, help="by default what nvcc's flags name, or else sm_80")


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
        parser.error("name a .cu file, or a Python script")
    if len(arguments.files) > 1 and any(word.endswith(".py") for word in arguments.files):
        parser.error("a script is the only file; its own arguments go after --")
    return arguments


def run(arguments: Namespace) -> int:
    """In a process of its own, as a program can overwrite anything, and end it from any thread."""
    sources = (read_source(name, Path.cwd(), _error, may_be_a_script=True) for name in arguments.files)
    first, *others = dict.fromkeys(source.path for source in sources)
    options = absolute_options(arguments.flags, Path.cwd())
    program = Program(first, options=options, has_host_code=True, other_sources=tuple(others))
    if arguments.cuda_arch:
        program = structs.replace(program, arch=arguments.cuda_arch.removeprefix("sm_"))
    elif arguments.cuda_backend != "gpu":
        program = structs.replace(program, arch=max(filter(program.asks_for, ARCHITECTURES), default=None))
    forking = get_context("fork")
    found = forking.RawValue(ctypes.c_bool)
    child = forking.Process(target=_run_in_the_child, args=(program, arguments, found))
    child.start()
    try:
        child.join()
    finally:
        child.kill()
    status = child.exitcode or 0
    if status < 0 and -status not in SIGNALS_OF_A_FAULT:
        return 128 - status
    if status < 0:
        how = (
            f"crashed with {signal.Signals(-status).name}, in a thread of its own or after overwriting memory"
        )
        _say(f"{Verdict.HOST_ERROR}: the program {how}")
    return 1 if found.value or status < 0 else status


def _run_in_the_child(program: Program, arguments: Namespace, found: ctypes.c_bool) -> NoReturn:
    def tell(finding: Finding) -> None:
        found.value |= not finding.noted
        _tell(finding)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's own would wait for the kernel to end.
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    device, lack, status = None, "", 2
    try:
        builds, machine = _build(program, arguments.cuda_backend == "gpu")
        for warning in (*builds.warnings, *_other_targets(program, builds)):
            _say(f"warning: {warning}")
        device = ProgramRun(machine, builds, tell)
        if isinstance(builds, ScriptBuilds):
            status = device.run_script(program, [*arguments.files, *arguments.program_arguments])
        else:
            status = device.run([f"./{program.source.stem}", *arguments.program_arguments])
    except (Unsupported, OverBudget, WorkerSpent) as cause:
        lack = f"the program could not be checked to its end: {cause}"
    except (CaseError, Unavailable, OSError) as error:
        lack = f"error: {error}"
    except Exception:
        lack = f"a fault in the harness itself:\n\n{traceback.format_exc()}"
    if device and (device.launches or device.findings or not lack):
        _sum_up(device)
    if lack:
        _say(lack)
    os._exit(status)  # An orderly exit would have PyCUDA clean up a context that may be dead, and abort.


def _other_targets(program: Program, builds: Builds) -> list[str]:
    arch = builds.model.arch
    is_ignored = len(without_targets(program.options)) < len(program.options) and not program.asks_for(
        str(arch)
    )
    return [f"it is compiled for sm_{arch}, whatever architecture the flags name"] * is_ignored


def _error(problem: str, hint: str) -> CaseError:
    return CaseError(f"{problem}\n\n{hint}".strip())


def _build(program: Program, on_gpu: bool) -> tuple[Builds, Machine]:
    backend: Backend = CpuBackend()
    if on_gpu:
        from cuda_harness.backends.gpu import Gpu, GpuBackend

        backend = GpuBackend(Gpu())
    builds = ScriptBuilds(backend, program.arch) if program.source.suffix == ".py" else backend.build(program)
    return builds, builds.bounds_checker(screening=False) or builds.main


def _tell(finding: Finding) -> None:
    if not finding.noted:
        locations = tuple(Location(shown(Path(each.file)), each.line) for each in finding.locations)
        _say(render_finding(replace(finding, locations=locations)) + "\n", before="\n")


def _sum_up(device: ProgramRun) -> None:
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


def _say(text: str, before: str = "") -> None:
    sys.stdout.flush()
    ctypes.CDLL(None).fflush(None)
    print(f"{before}cuda-harness: {printable(text)}", file=sys.stderr, flush=True)
