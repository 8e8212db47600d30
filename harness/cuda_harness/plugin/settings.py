"""Turns flags and ini values into the runner's `Settings`, and back into a command."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

import pytest

from cuda_harness.plugin.options import flag_or_ini
from cuda_harness.plugin.run_choices import RunChoices
from cuda_harness.report.words import encodable
from cuda_harness.runner.environment import spare_cores
from cuda_harness.runner.settings import Settings
from cuda_harness.spec import absolute_options

_FLAGS_THAT_DECIDE_A_VERDICT = ("--cuda-backend", "--cuda-arch", "--cuda-timeout", "--cuda-memory")


def read_settings(config: pytest.Config, choices: RunChoices) -> Settings:
    ini_folder = config.inipath.parent if config.inipath else config.invocation_params.dir
    return Settings(
        backend=config.getoption("cuda_backend") or "auto",
        profile=config.getoption("cuda_profile"),
        arch=(config.getoption("cuda_arch") or "").removeprefix("sm_") or None,
        seed=choices["seed"],
        at=config.getoption("cuda_at"),
        sweep=not config.getoption("cuda_no_sweep"),
        timeout=flag_or_ini(config, "cuda_timeout") or Settings.timeout,
        memory=flag_or_ini(config, "cuda_memory"),
        time_budget=config.getoption("cuda_time_budget"),
        nvcc_options=absolute_options(config.getini("cuda_nvcc_options"), ini_folder),
        sanitize=config.getoption("cuda_sanitize"),
        workers=config.getoption("cuda_workers")
        or spare_cores(int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))),
        worker_index=choices["worker_index"],
        worker_count=choices["worker_count"],
    )


def reproduce_command(item: pytest.Item) -> str:
    """Runs this test alone, from the folder where pytest was started. The runner adds sizes and seed."""
    selector = f"{_from_here(item.config, item.path)}::{item.nodeid.partition('::')[2]}"
    return " ".join(map(_quoted, ["pytest", selector, *_flags_to_repeat(item)]))


def _quoted(word: str) -> str:
    """Bytes that are not UTF-8 can be printed only as the shell's escapes."""
    if encodable(word) == word:
        return shlex.quote(word)
    return "$'" + encodable(word.replace("\\", "\\\\").replace("'", "\\'")) + "'"


def _flags_to_repeat(item: pytest.Item) -> Iterator[str]:
    config = item.config
    for flag in _FLAGS_THAT_DECIDE_A_VERDICT:
        if (value := config.getoption(flag)) is not None:
            yield f"{flag}={value}"
    # pytest looks for its configuration above the test that is named.
    if config.inipath and (config.getoption("inifilename") or config.inipath.parent not in item.path.parents):
        yield from ("-c", _from_here(config, config.inipath))
    for override in config.getoption("override_ini") or ():
        if override.startswith("cuda_"):
            yield from ("-o", override)


def _from_here(config: pytest.Config, path: Path) -> str:
    here = config.invocation_params.dir
    # Within the project a relative path also works in another checkout.
    in_project = all(place.is_relative_to(config.rootpath) for place in (here, path))
    if not (in_project or path.is_relative_to(here)):
        return str(path)
    relative = os.path.relpath(path, here)
    return f"./{relative}" if relative.startswith(("-", "@")) else relative
