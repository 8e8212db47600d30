"""The settings that a pytest run would have, for commands that run without one."""

import sys
from collections.abc import Sequence

import pytest

from cuda_harness.errors import CaseError
from cuda_harness.plugin.run_choices import choose_for_run
from cuda_harness.plugin.settings import read_settings
from cuda_harness.runner.settings import Settings


def settings_for(arguments: Sequence[str]) -> Settings:
    """pytest itself finds and reads the configuration, so the two can never disagree."""
    reader = _Reader()
    pytest.main(["-p", "cuda_harness.plugin", *arguments], plugins=[reader])
    if reader.settings is None:
        raise CaseError("pytest refused its arguments or its configuration, for the cause above")
    # pytest has taken these off again, but a reference may import from them.
    sys.path[:0] = [folder for folder in reader.python_path if folder not in sys.path]
    return reader.settings


class _Reader:
    settings: Settings | None = None
    python_path: Sequence[str] = ()

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> int:
        """Takes the place of the run."""
        self.settings = read_settings(config, choose_for_run(config, None))
        self.python_path = [str(folder) for folder in config.getini("pythonpath")]
        return 0
