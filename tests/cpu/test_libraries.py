"""CUB, cooperative groups and asynchronous copies. Their faults are blamed on the user's line."""

import numpy as np
import pytest

from tests.cpu.specimens import Run, Specimens, X

libraries = Specimens("libraries.cu")
TILES = X[:64].reshape(4, 16)
REVERSED_SUMS = X.reshape(4, 64).sum(0)[::-1]

INNOCENT = {
    "cub_reduce_of_a_partial_tile": Run([X[:70].sum()], block=96),
    "cub_scan": Run(X[:201].cumsum()),
    "cub_radix_sort": Run(np.sort(X[:128] * 37 % 101)),
    "cub_warp_sort": Run(np.sort(-X[:128].reshape(4, 32))),
    "cub_histogram": Run(np.bincount(X[:64] % 5, minlength=8)),
    "cub_look_back": Run(X.cumsum(), grid=4),
    "tile_reduce_and_scan": Run(TILES.sum(1, keepdims=True) + TILES.cumsum(1)),
    "tile_of_two_warps": Run(X.reshape(4, 64).sum(1).repeat(64), block=256),
    "aggregated_atomic": Run([4] * 32),
    "labelled_partition": Run([31, 32] * 16 + [63, 64] * 16),
    "grid_ranks": Run([128] * 128, grid=2),
    "two_stage_pipeline": Run(REVERSED_SUMS),
    "group_copy": Run(X[99:35:-1]),
    "copy_on_a_barrier_object": Run(REVERSED_SUMS),
    "block_pipeline": Run(REVERSED_SUMS),
}
BUGS = {
    "cub_storage_reused_too_soon": "race",
    "tile_sync_for_a_block": "race",
    "copy_not_waited_for": "uninitialized-read",
    "stage_refilled_before_it_is_read": "uninitialized-read",
    "copy_without_a_barrier": "race",
    "copy_past_the_end": "out-of-bounds-read",
}


@pytest.mark.parametrize("kernel", INNOCENT)
def test_innocent_twin_passes(kernel):
    libraries.assert_passes(kernel, INNOCENT[kernel])


@pytest.mark.parametrize("kernel", BUGS)
def test_bug_is_found_at_its_lines(kernel):
    libraries.assert_finds(BUGS[kernel], kernel, Run(X[:64]))
