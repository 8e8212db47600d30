"""Naming cases and tests as pytest does, with the project's settings."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cuda_harness.errors import CaseError
from cuda_harness.plugin.names import is_spec, names_of_tests
from cuda_harness.plugin.standalone import settings_for
from cuda_harness.runner import Settings
from cuda_harness.spec import Case, load_case
from cuda_harness.spec.case import Variant
from cuda_harness.spec.span import did_you_mean, shown


def add_pytest_flags(parser: ArgumentParser, *flags: tuple[str, str]) -> None:
    """Each is a flag that takes a value, and the value's name."""
    for flag, value in (*flags, ("-c", "FILE"), ("-o", "NAME=VALUE")):
        parser.add_argument(
            flag,
            dest="pytest_flags",
            action="append",
            type=lambda text, flag=flag: [flag, text],  # type: ignore[misc]
            metavar=value,
            default=[],
            help="as for pytest",
        )


def project_settings(arguments: Namespace, *paths: Path) -> Settings:
    flags = [word for pair in arguments.pytest_flags for word in pair]
    return settings_for([*flags, *(str(path.absolute()) for path in paths)])


def specs_under(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise CaseError(f"there is no file or folder {path}")
    if path.is_file():
        if not is_spec(path.name):
            raise CaseError(f"{path} is not a spec: those are named case.yaml or NAME.case.yaml")
        yield path
    for folder, children, files in os.walk(path):
        children[:] = sorted(name for name in children if not _is_foreign(Path(folder, name)))
        yield from (Path(folder, name) for name in sorted(files) if is_spec(name))


def tests_of(spec: Path, name: str, settings: Settings) -> tuple[Case, dict[str, Variant]]:
    """The variants by test name. `name` is what follows `::` in a test's id; without one, all are taken."""
    case = load_case(spec)
    tests = dict(zip(names_of_tests(case.name, case.variants), case.variants, strict=True))
    if name not in ("", case.name, *tests):
        hint = f"{did_you_mean(name, tests)}Its tests are {', '.join(tests)}."
        raise CaseError(f"{shown(spec)} has no test {name}\n\n{hint}")
    chosen = {name: tests[name]} if name in tests else tests
    return replace(case, options=settings.nvcc_options + case.options), chosen


def _is_foreign(folder: Path) -> bool:
    return folder.name.startswith(".") or (folder / "pyvenv.cfg").exists()
