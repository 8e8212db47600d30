import pytest

from tests.cpu.specimens import Run, Specimens, X

fences = Specimens("fences.cu")

BUGS = [
    "last_block_unfenced",
    "last_block_fenced_too_late",
    "last_block_fenced_within_the_block",
    "last_block_by_index",
    "last_block_by_a_volatile_counter",
    "last_block_reads_an_unfenced_sum",
    "last_block_of_the_wrong_counter",
    "fence_for_a_barrier",
    "one_fence_without_a_barrier",
    "chained_by_relaxed",
    "chained_without_an_acquire",
    "chained_with_an_acquire_within_the_block",
    "the_wrong_lock",
    "spin_lock_without_an_acquire",
    "counting_lock_without_an_acquire",
    "spin_lock_left_early",
]
INNOCENT = {
    "last_block_fenced_on_both_sides": X[:4],
    "chained_by_one_thread_for_its_block": 4 * X[:64],
    "chained_by_volatile_flag": X[:4].cumsum(),
    "chained_by_release": X[:4].cumsum(),
    "decoupled_look_back": X[:4].cumsum(),
    "spin_lock": [5] * 256,
    "ticket_lock": [5] * 8,
    "first_warp_waits_for_the_second": [9],
}
WITHOUT_AN_ACQUIRE = {
    "last_block_fenced": X[:4],
    "one_fence_after_a_barrier": X[:64],
    "chained_past_the_cache": X[:4].cumsum(),
}


@pytest.mark.parametrize("kernel", BUGS)
def test_race_is_found_at_its_lines(kernel):
    fences.assert_finds("race", kernel, Run(grid=4))


@pytest.mark.parametrize("kernel", INNOCENT)
def test_innocent_twin_passes(kernel):
    assert fences.assert_passes(kernel, Run(INNOCENT[kernel], grid=4)).findings == ()


@pytest.mark.parametrize("kernel", WITHOUT_AN_ACQUIRE)
def test_idiom_that_works_on_hardware_is_only_noted(kernel):
    [note] = fences.assert_passes(kernel, Run(WITHOUT_AN_ACQUIRE[kernel], grid=4)).findings
    assert (note.verdict, note.noted) == ("race", True)
    assert "no fence or acquire" in note.message


def test_more_fences_than_a_set_holds_exactly_raise_no_alarm():
    run = Run(X.reshape(16, 16).sum(0), grid=256, block=1)
    assert fences.assert_passes("last_block_of_each_row", run).findings == ()


def test_wait_that_nothing_can_end_is_a_timeout():
    fences.assert_finds("timeout", "waits_for_nobody", Run())
