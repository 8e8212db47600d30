import pytest

from cuda_harness.runner import Runner, Settings
from tests.runner.increment import write_case


@pytest.fixture(scope="session")
def runner_with():
    runners = {}

    def runner(**settings):
        return runners.setdefault(repr(settings), Runner(Settings(backend="cpu", **settings)))

    yield runner
    for each in runners.values():
        each.close()


@pytest.fixture
def search(tmp_path, runner_with):
    """Searches a case of faults.cu on the CPU, and gives the test's record."""

    def run(*spec, settings=None, first=(), variant=0, **keys):
        case = write_case(tmp_path, *spec, **keys)
        runner = runner_with(**settings or {})
        return runner.run(case, case.variants[variant], "increment", reproduce="pytest", first=first)

    return run
