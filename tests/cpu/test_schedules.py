import numpy as np
import pytest

from tests.cpu.specimens import Run, Specimens, X
from tests.lab import failures

schedules = Specimens("schedules.cu")

WRONG_VALUES = {
    "reset_by_the_first_block": (Run([128], grid=2), "run first"),
    "blocks_arrive_in_order": (Run([0, 1], grid=2), "run first"),
    "warps_arrive_in_order": (Run([0, 1]), "run first"),
    "lanes_arrive_in_order": (Run([0, 1], block=2), "run first"),
    "check_then_act": (Run([1], block=2), "take turns"),
    "check_then_act_between_blocks": (Run([1], grid=2), "take turns"),
    "fence_before_the_payload": (Run(X[:2], grid=2), "late"),
}
INNOCENT = {
    "shared_memory_of_blocks_that_take_turns": Run(2 * (np.arange(256) ^ 1), grid=8, block=32, shared=256),
    "coordinates_of_blocks_that_take_turns": Run(np.arange(250), grid=50, block=5),
    "long_chain_of_blocks": Run(X.cumsum(), grid=256),
    "fence_after_the_payload": Run(X[:9], grid=9),
    "one_atomic_for_the_active_lanes": Run([32] * 128, grid=2),
    "lock_held_many_times": Run([20 * 24], grid=6, block=4),
    "turnstile_that_the_last_block_resets": Run(9 * X[:64], grid=9),
    "semaphore_in_shared_memory": Run([40] * 5, grid=5, block=40),
    "maximum_by_compare_and_swap": Run([96], grid=6, block=16),
    "warp_looks_back_at_packed_flags": Run(X[:32].cumsum(), grid=32, block=32),
}


@pytest.mark.parametrize("kernel", WRONG_VALUES)
def test_failure_names_its_schedule_and_replays_exactly(kernel):
    run, words = WRONG_VALUES[kernel]
    reply = schedules.examine(kernel, run)
    assert reply.verdict in ("wrong-value", "unwritten-output"), reply
    assert words in failures(reply)[0].details["schedule"]
    assert schedules.examine(kernel, run).findings == reply.findings


def test_accesses_are_checked_in_every_schedule():
    kernel = "index_from_a_counter_that_is_not_yet_reset"
    assert "schedule" in schedules.assert_finds("out-of-bounds-write", kernel, Run(grid=2)).details


def test_deadlock_that_needs_a_switch_is_a_timeout():
    finding = schedules.assert_finds("timeout", "locks_taken_in_two_orders", Run(grid=2))
    assert "wait for each other" in finding.message


@pytest.mark.parametrize("kernel", INNOCENT)
def test_correct_kernel_passes_in_every_schedule(kernel):
    reply = schedules.assert_passes(kernel, INNOCENT[kernel])
    assert (reply.findings, reply.dropped) == ((), {})
    assert "schedules" in reply.checks


def test_spinning_that_outlasts_the_steps_is_no_deadlock_and_no_check():
    reply = schedules.assert_passes("lock_held_many_times", Run([20 * 1024], grid=4, block=256))
    assert "waited for each other too long" in reply.dropped["schedules"]
    assert "schedules" not in reply.checks


def test_kernel_without_atomics_runs_once():
    assert schedules.assert_passes("no_atomics", Run(X[:64])).work.executions == 1


def test_case_that_allows_races_keeps_the_usual_schedule():
    schedules.assert_passes("lanes_arrive_in_order", Run([0, 1], block=2, allow="race"))
