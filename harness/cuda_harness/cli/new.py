"""Write a case for a kernel, or for the host function that launches it. Nothing is ever overwritten."""

import os
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from cuda_harness.build import Program
from cuda_harness.cli.selection import add_pytest_flags, project_settings
from cuda_harness.draft import Choice, choose_function, draft_spec
from cuda_harness.errors import CaseError
from cuda_harness.spec import absolute_options
from cuda_harness.spec.names import BLANK
from cuda_harness.spec.source import read_source, sources_in


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="FILE", help="a .cu or .cuh file, or file.py:NAME")
    add(
        "kernel",
        nargs="?",
        metavar="NAME",
        help="a kernel or a host function, if there are several; 'reduce<float, 256>' is fine",
    )
    add("--output", type=Path, metavar="DIR", help="the case's folder (default: the source's own)")
    add("-I", dest="includes", action="append", default=[], metavar="DIR", help="a folder of headers")
    add("-D", dest="macros", action="append", default=[], metavar="NAME[=VALUE]", help="a macro")
    add_pytest_flags(parser)


def run(arguments: Namespace) -> int:
    source = read_source(arguments.source, Path.cwd(), _error)
    folder = Path(arguments.output or os.path.relpath(source.path.parent))
    existing = next(parent for parent in (folder.resolve(), *folder.resolve().parents) if parent.exists())
    project = project_settings(arguments, existing).nvcc_options
    options = project + absolute_options(_options(arguments, Path()), Path.cwd())
    program = Program(source.path, options=options, text=source.text, first_line=source.first_line)
    choice = choose_function(program, arguments.kernel)
    variable = f":{arguments.source.rpartition(':')[2]}" if source.text is not None else ""
    # The project's own options reach the case anyway, but those given with -o would not.
    is_overridden = any(
        flag == "-o" and "cuda_nvcc_options" in value for flag, value in arguments.pytest_flags
    )
    carried = [
        os.path.relpath(word, folder) if word.startswith("/") else word for word in project
    ] * is_overridden
    text = draft_spec(
        choice, os.path.relpath(source.path, folder) + variable, carried + _options(arguments, folder)
    )
    spec = folder / _file_name(choice, source.path, arguments.output)
    if spec.exists() or spec.with_suffix(".yml").exists():
        raise CaseError(f"{spec} exists already. Edit it, or choose another folder with --output.")
    folder.mkdir(parents=True, exist_ok=True)
    with spec.open("x", encoding="utf-8") as file:
        file.write(text)
    print(f"Wrote {spec}:\n\n{text}")
    print(f"Check the guesses, replace each {BLANK}, then run:")
    print(f"  {shlex.join(['pytest', str(spec)])}")
    return 0


def _error(problem: str, hint: str) -> CaseError:
    return CaseError(f"{problem}\n\n{hint}".strip())


def _options(arguments: Namespace, folder: Path) -> list[str]:
    includes = (word for path in arguments.includes for word in ("-I", os.path.relpath(path, folder)))
    return [*includes, *(f"-D{macro}" for macro in arguments.macros)]


def _file_name(choice: Choice, source: Path, output: Path | None) -> str:
    """Beside a source, the plain name is kept for a folder that can only have one case."""
    if output or (choice.is_alone and sources_in(source.parent) == [source]):
        return "case.yaml"
    return f"{choice.declaration.name.replace('::', '.')}.case.yaml"
