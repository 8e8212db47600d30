"""The pytest plugin.

Every pytest run on the machine loads `hooks`, `options`, `names`, `run_choices`, `interrupts` and
`lazy_start`, so they import only the standard library and pytest. `lazy_start` brings in the rest once a case
turns up.

This module may be loaded a second time, as `harness.plugin`, so it has no hooks that would then run twice.
"""

import pytest

import cuda_harness.former_name  # noqa: F401 (`pip install --target` does not run our .pth file.)


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    if not any(map(pluginmanager.is_blocked, ("cuda_harness.plugin", "harness.plugin"))):
        pluginmanager.import_plugin("cuda_harness.plugin.hooks")
