"""Each special kind of data is what its name says, in every style and dtype."""

import ml_dtypes
import numpy as np
import pytest

from cuda_harness.example.dtypes import float_info
from cuda_harness.example.request import SEEDS_APART, STYLES, DataKind
from cuda_harness.example.seeded import seed_array, untie_rows
from cuda_harness.example.special import make_special, suits

FLOATS = [np.float16, np.float32, np.float64, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]
INTEGERS = [np.int8, np.uint8, np.int32, np.uint64, np.int64]


def draws(kind, dtype, shape=(5, 40), count=4 * STYLES):
    for draw in range(count):
        array, rng = np.zeros(shape, dtype), np.random.default_rng(draw)
        with np.errstate(all="ignore"):
            seed_array(array, DataKind.MIXED, rng)
            make_special(array, kind, SEEDS_APART * draw, rng)
        yield array


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("kind", [DataKind.ZEROS, DataKind.CONSTANT, DataKind.NARROW, DataKind.SORTED])
def test_ordinary_floats_stay_small(kind, dtype):
    assert all((abs(array.astype(float)) <= 2.25).all() for array in draws(kind, dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_huge_and_tiny_floats_are_finite_and_reach_the_ends_of_the_dtype(dtype):
    info = float_info(np.dtype(dtype))
    huge, tiny = (abs(np.array(list(draws(kind, dtype)), float)) for kind in (DataKind.HUGE, DataKind.TINY))
    assert (huge.max(), tiny[tiny > 0].min()) == (float(info.max), float(info.smallest_subnormal))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_huge_integers_reach_the_limit(dtype):
    assert max(array.max() for array in draws(DataKind.HUGE, dtype)) == np.iinfo(dtype).max


@pytest.mark.parametrize("shape", [(1,), (2,), (3, 1), (2, 3, 40)])
def test_a_masked_row_keeps_a_finite_value(shape):
    arrays = list(draws(DataKind.MASKED, np.float32, shape))
    assert all(np.isfinite(array).any(axis=-1).all() for array in arrays)
    assert any(np.isneginf(array).any() for array in arrays) == (shape[-1] > 1)


def test_basic_rows_do_not_tie_at_either_end():
    rows = np.tile(np.float32([-1, 0.5, 2]), (2, 40))
    untie_rows(rows)
    for end in (rows.max(axis=1, keepdims=True), rows.min(axis=1, keepdims=True)):
        assert (rows == end).sum(axis=1).tolist() == [1, 1]


def test_a_kind_leaves_alone_what_cannot_hold_it():
    assert not suits(DataKind.MASKED, np.dtype(ml_dtypes.float8_e4m3fn))
    assert not suits(DataKind.TINY, np.dtype(np.int32))
    record = np.dtype([("key", np.complex64), ("id", np.int32), ("flag", np.bool_)])
    for array in draws(DataKind.NAN, record):
        assert np.isnan(array["key"]).any()
        assert abs(array["id"]).max() <= 1000


@pytest.mark.parametrize("dtype", [*INTEGERS, np.bool_])
@pytest.mark.parametrize("kind", [DataKind.ZEROS, DataKind.CONSTANT, DataKind.NARROW, DataKind.SORTED])
def test_ordinary_integers_stay_small_enough_to_add_up(kind, dtype):
    assert all(abs(array.astype(float)).max() < 128 for array in draws(kind, dtype, (7,)))
