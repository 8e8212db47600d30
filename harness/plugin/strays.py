"""Warns of a folder that looks like a case but has no spec, and so is silently not tested."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import pytest

from harness.plugin.collect import CaseTest
from harness.plugin.names import is_spec
from harness.spec import Case

_SIGNS_OF_A_PROJECT = (".git", "pyproject.toml", "setup.py", "CMakeLists.txt")


class MissingSpecWarning(pytest.PytestWarning):
    """A folder holds a `.cu` file and no spec."""


def warn_of_strays(config: pytest.Config, sources: Sequence[Path], items: Sequence[pytest.Item]) -> None:
    cases = [item.case for item in items if isinstance(item, CaseTest) and isinstance(item.case, Case)]
    in_use = {case.source.path.resolve().parent for case in cases}
    named = {(config.invocation_params.dir / argument).resolve() for argument in config.args}
    homes_of_cases = {item.path.resolve().parent.parent for item in items if isinstance(item, CaseTest)}
    for folder, source in {source.parent.resolve(): source for source in sources}.items():
        among_cases = folder.parent in homes_of_cases and not _is_project(folder.parent)
        looks_like_a_case = (among_cases or folder in named) and not _is_project(folder)
        if looks_like_a_case and folder not in in_use and not _has_spec(folder):
            _warn(source)


def _is_project(folder: Path) -> bool:
    """Beside a project's tests lie its sources, which are nobody's forgotten case."""
    return any((folder / name).exists() for name in _SIGNS_OF_A_PROJECT)


def _has_spec(folder: Path) -> bool:
    return any(is_spec(path.name) for path in folder.rglob("*case.y*ml"))


def _warn(source: Path) -> None:
    message = f"{source.parent} has {source.name} but no case.yaml, so nothing tests it"
    try:
        warnings.warn_explicit(message, MissingSpecWarning, str(source), lineno=0)
    except MissingSpecWarning:
        # Under `-W error`; pytest would take an exception from this hook for its own bug.
        raise pytest.UsageError(message) from None
