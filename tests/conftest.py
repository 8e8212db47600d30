from functools import cache

import pytest

from cuda_harness.errors import Unavailable
from cuda_harness.runner import Settings
from cuda_harness.runner.environment import open_backend
from tests.lab import TIMEOUT, Lab


@cache
def why_no_gpu():
    try:
        open_backend(Settings(backend="gpu"))[1].close()
    except Unavailable as cause:
        return str(cause).removeprefix("--cuda-backend=gpu, but ")
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (cause := why_no_gpu()):
        if item.config.getoption("cuda_backend") == "gpu":
            pytest.fail(f"--cuda-backend=gpu, but {cause}", pytrace=False)
        pytest.skip(f"needs a GPU: {cause}")


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def worker_for():
    """One worker for each back end serves all tests, as it serves all cases of a real run."""
    workers = {}

    def worker(backend):
        if backend not in workers:
            workers[backend] = open_backend(Settings(backend=backend, timeout=TIMEOUT))[1]
        return workers[backend]

    yield worker
    for each in workers.values():
        each.close()


@pytest.fixture
def lab(tmp_path, backend, worker_for):
    """Runs the test on both back ends."""
    return Lab(tmp_path, backend, worker_for(backend))


@pytest.fixture
def cpu_lab(tmp_path, worker_for):
    return Lab(tmp_path, "cpu", worker_for("cpu"))


@pytest.fixture
def gpu_lab(tmp_path, worker_for):
    """For tests marked `gpu`."""
    return Lab(tmp_path, "gpu", worker_for("gpu"))
