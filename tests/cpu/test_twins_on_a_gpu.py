"""The values that the CPU must give for the innocent twins are those of hardware."""

from multiprocessing import get_context

import pytest

from tests.cpu import (
    test_barriers,
    test_fences,
    test_language,
    test_libraries,
    test_locals,
    test_memory,
    test_races,
    test_residents,
    test_schedules,
    test_undefined,
)
from tests.cpu.specimens import Run, failures_on_gpu
from tests.hopper import test_clusters, test_pipelines

HANGS = "semaphore_in_shared_memory"
"""On an H200, when nvcc 13.0 alone builds it with optimisation. With -G it ends, as it does on the CPU."""
ALARMS = "tile_of_two_warps"
"""It uses the shared memory that the system reserves, which only the locating build knows."""
TWINS = {
    "barriers.cu": test_barriers.INNOCENT,
    "fences.cu": {
        kernel: Run(values, grid=4)
        for kernel, values in (test_fences.INNOCENT | test_fences.WITHOUT_AN_ACQUIRE).items()
    },
    "language.cu": test_language.INNOCENT,
    "libraries.cu": test_libraries.INNOCENT,
    "locals.cu": test_locals.INNOCENT,
    "memory.cu": test_memory.INNOCENT | test_memory.HARMLESS_READS,
    "races.cu": test_races.INNOCENT | test_races.LOCK_STEP,
    "residents.cu": test_residents.INNOCENT,
    "schedules.cu": {kernel: run for kernel, run in test_schedules.INNOCENT.items() if kernel != HANGS},
    "undefined.cu": test_undefined.INNOCENT,
    "clusters.cu": test_clusters.INNOCENT,
    "pipelines.cu": test_pipelines.INNOCENT,
}
ARCHS = {"clusters.cu": "90", "pipelines.cu": "90a"}


SCREENED = [
    pytest.param(name, marks=() if name == "locals.cu" else pytest.mark.hardware)
    for name in TWINS
    if name not in ARCHS
]


def in_a_process(*arguments):
    with get_context("spawn").Pool(1) as pool:  # Leaving it kills a kernel that hangs.
        return pool.apply_async(failures_on_gpu, arguments).get(timeout=180)


@pytest.mark.gpu
@pytest.mark.hardware
@pytest.mark.parametrize("name", TWINS)
def test_twins_pass_on_a_gpu_too(name):
    assert in_a_process(name, TWINS[name], ARCHS.get(name)) == {}


@pytest.mark.gpu
@pytest.mark.parametrize("name", SCREENED)
def test_the_screening_build_computes_the_same_and_raises_no_alarm(name):
    assert in_a_process(name, TWINS[name], None, True).keys() <= {ALARMS}
