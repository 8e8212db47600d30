import numpy as np
import pytest

from cuda_harness.example.request import Obstacle
from tests.cpu.specimens import Run, Specimens, X

barriers = Specimens("barriers.cu")
LANES = np.arange(64)
FIRST_16_SWAPPED = X[np.where(LANES < 16, LANES ^ 1, LANES)]

BUGS = [
    "barrier_in_each_branch",
    "barrier_under_the_guard",
    "too_few_for_a_counted_barrier",
    "lanes_wait_at_a_barrier_instead",
    "lane_outside_its_mask",
]
INNOCENT = {
    "barrier_in_a_uniform_branch": Run(X, grid=4),
    "exit_before_a_barrier": Run(X[39::-1]),
    "fewer_rounds_then_exit": Run(X[:100]),
    "counting_barriers": Run([125] * 50),
    "mask_from_a_ballot": Run(FIRST_16_SWAPPED),
    "full_mask_in_a_partial_warp": Run([1] * 32 + [33] * 8, block=40),
    "shuffle_in_each_branch": Run(X[LANES ^ 1] + 100 * (LANES % 2 == 0)),
    "active_mask_in_a_branch": Run([8] * 16),
    "long_loop": Run([500_000], block=1),
}
ALLOWED = {"barrier_in_each_branch": X[63::-1], "lanes_wait_at_a_barrier_instead": FIRST_16_SWAPPED}


@pytest.mark.parametrize("kernel", BUGS)
def test_divergence_is_found_at_its_lines(kernel):
    barriers.assert_finds("barrier-divergence", kernel, Run())


@pytest.mark.parametrize("kernel", INNOCENT)
def test_innocent_twin_passes(kernel):
    assert barriers.assert_passes(kernel, INNOCENT[kernel]).findings == ()


@pytest.mark.parametrize("kernel", ALLOWED)
def test_kernel_goes_on_past_allowed_divergence(kernel):
    reply = barriers.assert_passes(kernel, Run(ALLOWED[kernel], allow="barrier-divergence"))
    assert [finding.verdict for finding in reply.findings] == ["barrier-divergence"]


def test_lanes_meet_again_after_each_round_of_a_loop_and_after_the_loop():
    barriers.assert_passes("active_mask_in_a_loop", Run([32, 48] * 96))
    barriers.assert_passes("active_mask_after_loops", Run([32] * 64))


def test_endless_loop_is_a_timeout_at_its_line():
    barriers.assert_finds("timeout", "endless_loop", Run())


def test_budget_counts_steps_and_what_it_stops_is_not_a_pass():
    run = INNOCENT["long_loop"]
    steps = barriers.examine("long_loop", run).work.steps
    assert barriers.examine("long_loop", run, allowance=steps).verdict == "pass"
    stopped = barriers.examine("long_loop", run, allowance=steps - 1)
    assert (stopped.verdict, stopped.obstacle, stopped.checks) == ("skipped", Obstacle.BUDGET, set())
