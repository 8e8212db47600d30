import pytest

from tests.cpu.specimens import Run, Specimens, X

fences = Specimens("fences.cu")

BUGS = [
    "last_block_unfenced",
    "last_block_fenced_too_late",
    "last_block_fenced_within_the_block",
    "last_block_by_index",
    "last_block_by_a_volatile_counter",
    "fence_for_a_barrier",
    "one_fence_without_a_barrier",
    "chained_by_relaxed",
    "spin_lock_left_early",
]
INNOCENT = {
    "last_block_fenced": X[:4],
    "one_fence_after_a_barrier": X[:64],
    "chained_by_volatile_flag": X[:4].cumsum(),
    "chained_by_release": X[:4].cumsum(),
    "decoupled_look_back": X[:4].cumsum(),
    "spin_lock": [5] * 256,
    "ticket_lock": [5] * 8,
    "first_warp_waits_for_the_second": [9],
}


@pytest.mark.parametrize("kernel", BUGS)
def test_race_is_found_at_its_lines(kernel):
    fences.assert_finds("race", kernel, Run(grid=4))


@pytest.mark.parametrize("kernel", INNOCENT)
def test_innocent_twin_passes(kernel):
    assert fences.assert_passes(kernel, Run(INNOCENT[kernel], grid=4)).findings == ()


def test_wait_that_nothing_can_end_is_a_timeout():
    fences.assert_finds("timeout", "waits_for_nobody", Run())
