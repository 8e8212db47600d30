"""Validate each spec, compile its kernels and evaluate its reference once. No kernel is run."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from cuda_harness.cli.selection import add_pytest_flags, project_settings, specs_under, tests_of
from cuda_harness.cli.validation import validate
from cuda_harness.errors import CaseError
from cuda_harness.report.words import counted, for_log, printable, sizes_text
from cuda_harness.runner import Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", default=["."], metavar="PATH", help="folders, specs or test ids (default: .)"
    )
    parser.add_argument("--print-schema", action="store_true", help="only print the JSON Schema of case.yaml")
    add_pytest_flags(parser)


def run(arguments: Namespace) -> int:
    """Returns 1 if any case has an error."""
    if arguments.print_schema:
        print(files("cuda_harness.spec").joinpath("case.schema.json").read_text("utf-8"), end="")
        return 0
    chosen = [(Path(path), name) for path, _, name in (each.partition("::") for each in arguments.paths)]
    specs = dict.fromkeys((spec, name) for path, name in chosen for spec in specs_under(path))
    if not specs:
        raise CaseError(f"there is no case.yaml or NAME.case.yaml under {', '.join(arguments.paths)}")
    settings = project_settings(arguments, *(path for path, _ in chosen))
    errors = sound = 0
    for spec, name in specs:
        for is_sound, message in _check(spec, name, settings):
            text = f"ok     {message}" if is_sound else f"ERROR  {message}\n"
            print(for_log(printable(text)), flush=True)
            sound, errors = sound + is_sound, errors + (not is_sound)
    print(f"{sound} ok, {counted(errors, 'error')}. No kernel was run.")
    return 1 if errors else 0


def _check(spec: Path, name: str, settings: Settings) -> Iterator[tuple[bool, str]]:
    try:
        case, tests = tests_of(spec, name, settings)
    except CaseError as error:
        yield False, f"{spec}\n\n{error}"
        return
    seen = set()
    for test, variant in tests.items():
        try:
            sizes = validate(case, variant, settings.seed)
        except CaseError as error:
            yield False, f"{spec}::{test}" + (": as above" if str(error) in seen else f"\n\n{error}")
            seen.add(str(error))
        else:
            yield True, f"{spec}::{test}" + (f" at {sizes_text(sizes)}" if sizes else "")
