"""The hooks and the fixture that every pytest run gets."""

from collections.abc import Callable

import pytest

from cuda_harness.plugin.lazy_start import LAZY_START, LazyStart
from cuda_harness.plugin.names import MARKER
from cuda_harness.plugin.options import add_options, check_ini


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    check_ini(config)
    config.addinivalue_line("markers", f"{MARKER}: set on every test that runs a CUDA case")
    config.stash[LAZY_START] = LazyStart(config)
    config.pluginmanager.register(config.stash[LAZY_START], "cuda_harness.lazy_start")


@pytest.fixture
def cuda_case(request: pytest.FixtureRequest) -> Callable[..., None]:
    """Runs a CUDA case, given the keys of a case.yaml as keyword arguments."""
    from cuda_harness.plugin.api import CudaCase

    return CudaCase(request, request.config.stash[LAZY_START].executor)
