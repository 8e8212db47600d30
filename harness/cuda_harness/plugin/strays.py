"""Warns of a folder that looks like a case but has no spec, and so is silently not tested."""

import os
import shlex
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import pytest

from cuda_harness.plugin.names import is_spec

_SIGNS_OF_A_PROJECT = (".git", "pyproject.toml", "setup.py", "CMakeLists.txt")


class MissingSpecWarning(pytest.PytestWarning):
    """A folder holds a `.cu` file and no spec."""


def warn_of_strays(config: pytest.Config, sources: Sequence[Path], cases: Sequence[pytest.Item]) -> None:
    named = {(config.invocation_params.dir / argument).resolve() for argument in config.args}
    case_folders = {case.path.resolve().parent for case in cases if is_spec(case.path.name)}
    homes = (named | {folder.parent for folder in case_folders}) - case_folders
    in_use = {path.resolve().parent for path in _files_in_use(sources, cases)}
    for folder, source in {source.parent.resolve(): source for source in sources}.items():
        among_cases = folder.parent in homes and not _is_project(folder.parent)
        looks_like_a_case = (among_cases or folder in named) and not _is_project(folder)
        if looks_like_a_case and folder not in in_use and not _has_spec(folder):
            _warn(source)


def _files_in_use(sources: Sequence[Path], cases: Sequence[pytest.Item]) -> Iterable[Path]:
    yield from filter(None, (getattr(case, "cuda_source", None) for case in cases))
    # A case written in Python has no source until its test runs, so go by what the file mentions.
    for script in {case.path for case in cases if not is_spec(case.path.name)}:
        text = script.read_bytes()
        yield script
        yield from (source for source in sources if os.fsencode(source.name) in text)


def _is_project(folder: Path) -> bool:
    """Beside a project's tests lie its sources, which are nobody's forgotten case."""
    return any((folder / name).exists() for name in _SIGNS_OF_A_PROJECT)


def _has_spec(folder: Path) -> bool:
    return any(is_spec(path.name) for path in folder.rglob("*case.y*ml"))


def _warn(source: Path) -> None:
    command = shlex.join(["cuda-harness", "new", os.path.relpath(source)])
    message = f"{source.parent.name} has {source.name} but no case.yaml, so nothing tests it. Try: {command}"
    try:
        warnings.warn_explicit(message, MissingSpecWarning, str(source), lineno=1)
    except MissingSpecWarning:
        # Under `-W error`; pytest would take an exception from this hook for its own bug.
        raise pytest.UsageError(message) from None
