import os
from contextlib import closing
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from cuda_harness.errors import Unavailable
from cuda_harness.runner import Settings, profiles
from cuda_harness.runner.environment import open_backend
from tests.lab import STAND_IN, Lab, Runners, timeout

ROOT = Path(__file__).parents[1]


LONG_ON_THE_STAND_IN = (
    "tests/runner/",
    "tests/example/test_judging_values.py",
    "tests/example/test_own_rounding.py",
    "test_a_correct_case_passes_after_a_crashing_and_a_hanging_one",
)
"""Whole searches, and what judges values alike on every back end."""


def pytest_addoption(parser):
    parser.addoption(
        "--long", action="store_true", help="run the `long` tests, and long ones on the stand-in"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "hardware: a `gpu` test that the stand-in for a GPU cannot run")
    config.addinivalue_line("markers", "full_budget: its searches on the CPU get all of `quick`'s work")
    config.addinivalue_line("markers", "long: left out of `make test` for its time; CI runs it")
    config.addinivalue_line("markers", "pycuda: needs PyCUDA; skipped without it")


@cache
def why_no_gpu():
    try:
        open_backend(Settings(backend="gpu"))[1].close()
    except Unavailable as cause:
        return str(cause).removeprefix("--cuda-backend=gpu, but ")
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and not item.config.getoption("long"):
        pytest.skip("takes long: give --long")
    if item.get_closest_marker("gpu") and (cause := why_no_gpu()):
        if item.config.getoption("cuda_backend") == "gpu":
            pytest.fail(f"--cuda-backend=gpu, but {cause}", pytrace=False)
        if item.get_closest_marker("hardware") or "libcuda.so.1" not in cause:
            pytest.skip(f"needs a GPU: {cause}")
        if any(each in item.nodeid for each in LONG_ON_THE_STAND_IN) and not item.config.getoption("long"):
            pytest.skip("takes long on the stand-in for a GPU: give --long")
        item.add_marker("pycuda")
    if item.get_closest_marker("pycuda") and not find_spec("pycuda"):
        pytest.skip("needs PyCUDA: run `cuda-harness install-pycuda`")


@pytest.fixture(autouse=True)
def stand_in_for_a_gpu(request):
    """On a machine without a driver, each process that a `gpu` test starts has one."""
    with pytest.MonkeyPatch.context() as patch:
        if request.node.get_closest_marker("gpu") and why_no_gpu():
            folders = [STAND_IN, ROOT, ROOT / "harness"]
            patch.syspath_prepend(STAND_IN)
            patch.setenv("PYTHONPATH", os.pathsep.join(map(str, folders)), prepend=os.pathsep)
            slower = replace(profiles._ON_GPU, execution=1_500_000, byte=100, thread=1000)
            patch.setattr(profiles, "_ON_GPU", slower)
        yield


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def worker_for():
    """One worker for each back end serves all tests, as it serves all cases of a real run."""
    workers = {}

    def worker(backend):
        if backend not in workers:
            workers[backend] = open_backend(Settings(backend=backend, timeout=timeout(backend)))[1]
        return workers[backend]

    yield worker
    for each in workers.values():
        each.close()


@pytest.fixture(scope="session")
def runners():
    with closing(Runners()) as shared:
        yield shared


@pytest.fixture(autouse=True)
def small_budget(request, monkeypatch):
    """What a search finds with a fifth of its work, it finds with all."""
    if not request.node.get_closest_marker("full_budget"):
        monkeypatch.setattr(profiles, "_QUICK_ON_CPU", [work // 5 for work in profiles._QUICK_ON_CPU])


@pytest.fixture
def lab(tmp_path, backend, worker_for, runners):
    """Runs the test on both back ends."""
    return Lab(tmp_path, backend, worker_for(backend), runners)


@pytest.fixture
def cpu_lab(tmp_path, worker_for, runners):
    return Lab(tmp_path, "cpu", worker_for("cpu"), runners)


@pytest.fixture
def gpu_lab(tmp_path, worker_for, runners):
    """For tests marked `gpu`."""
    return Lab(tmp_path, "gpu", worker_for("gpu"), runners)
