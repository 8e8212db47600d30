"""The settings that a pytest run would have, for commands that run without one."""

from collections.abc import Sequence

import pytest

from harness.errors import CaseError
from harness.plugin.briefing import first_briefing
from harness.plugin.settings import read_settings
from harness.runner.settings import Settings


def settings_for(arguments: Sequence[str]) -> Settings:
    """pytest itself finds and reads the configuration, so the two can never disagree."""
    reader = _Reader()
    pytest.main(["-p", "harness.plugin", *arguments], plugins=[reader])
    if reader.settings is None:
        raise CaseError("pytest refused its arguments or its configuration, for the cause above")
    return reader.settings


class _Reader:
    settings: Settings | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> int:
        """Takes the place of the run."""
        self.settings = read_settings(config, first_briefing(config, None))
        return 0
