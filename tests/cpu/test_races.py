import numpy as np
import pytest

from tests.cpu.specimens import Run, Specimens, X

races = Specimens("races.cu")
LANES = np.arange(64)

BUGS = {
    "read_before_barrier": Run(),
    "tile_reused_too_soon": Run(),
    "forwarded_store": Run(),
    "last_of_many_readers_writes": Run(),
    "different_value_flag": Run(grid=2),
    "same_value_read": Run(),
    "byte_inside_a_vector": Run(),
    "shuffle_is_no_barrier": Run(block=32),
    "syncwarp_across_warps": Run(),
    "half_warps_cross": Run(block=32),
    "volatile_reduction": Run(),
    "producer_arrives_early": Run(),
    "blocks_add_plainly": Run(grid=2),
    "blocks_add_through_volatile": Run(grid=2),
    "blocks_add_with_block_scope": Run(grid=2),
    "counter_cleared_in_the_kernel": Run(grid=2),
    "shared_histogram_read_early": Run(),
}
INNOCENT = {
    "read_after_barrier": Run(X[63::-1]),
    "tile_double_buffered": Run(X.reshape(4, 64).sum(0)[::-1]),
    "speculated_load": Run([5] + [2] * 63),
    "exited_thread_wrote": Run([7] * 63),
    "same_value_flag": Run([1], grid=3),
    "adjacent_halves": Run([0x10001] * 64, grid=2),
    "adjacent_bytes": Run([0x03020100] * 32, grid=2),
    "syncwarp_orders_lanes": Run(X[LANES ^ 1]),
    "half_warps_keep_apart": Run(X[LANES[:32] ^ 8], block=32),
    "producer_and_consumer": Run(X[31::-1]),
    "counter_cleared_in_the_kernel": Run([64]),
    "shared_histogram": Run([16] * 4),
    "compaction": Run([3] * 128, grid=4),
    "compare_and_swap_loop": Run([1] * 256, grid=4),
}
LOCK_STEP = {
    "volatile_reduction": Run([X[:64].sum()], allow="race"),
    "volatile_scan": Run(X[:32].cumsum(), block=32, allow="race"),
}


@pytest.mark.parametrize("kernel", BUGS)
def test_race_is_found_at_its_lines(kernel):
    races.assert_finds("race", kernel, BUGS[kernel])


@pytest.mark.parametrize("kernel", INNOCENT)
def test_innocent_twin_passes(kernel):
    assert races.assert_passes(kernel, INNOCENT[kernel]).findings == ()


@pytest.mark.parametrize("kernel", LOCK_STEP)
def test_allowed_warp_synchronous_code_gets_the_values_of_hardware(kernel):
    assert {finding.verdict for finding in races.assert_passes(kernel, LOCK_STEP[kernel]).findings} == {
        "race"
    }


def test_race_names_the_element_and_both_threads():
    finding = races.assert_finds("race", "different_value_flag", Run(grid=2))
    assert finding.message == (
        "different_value_flag wrote z[0], which another block wrote, with nothing to order the two"
    )
    assert finding.details["thread"] == "block (1,0,0), thread (6,0,0)"
    assert finding.details["other"] == "block (0,0,0), thread (0,0,0)"
