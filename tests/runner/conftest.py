import pytest

from tests.runner.increment import write_case


@pytest.fixture
def search(tmp_path, runners):
    """Searches a case of faults.cu on the CPU, and gives the test's record."""

    def run(*spec, settings=None, first=(), variant=0, **keys):
        case = write_case(tmp_path, *spec, **keys)
        runner = runners.with_settings(backend="cpu", **settings or {})
        return runner.run(case, case.variants[variant], "increment", reproduce="pytest", first=first)

    return run
