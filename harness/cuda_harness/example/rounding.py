"""Before a miss is called wrong: how far rounding errors move the reference itself."""

from collections.abc import Callable
from functools import partial

import numpy as np

from cuda_harness.example.comparison import Comparison, wrapped
from cuda_harness.example.dtypes import Array, DType, bits, components, float_info, is_float, read_only, widen
from cuda_harness.example.tolerance import Tolerance, base_rtol, epsilon

Reference = Callable[[Callable[[Array], Array]], Array | None]
"""Gives the expected value with a function applied to each input, if it can."""

_PAIRS = 4
_NEAR = 100
"""A miss by more than this many times the allowance will not be saved by further trials."""


def beyond_rounding(comparison: Comparison, tolerance: Tolerance, bad: Array, reference: Reference) -> Array:
    """Which of the `bad` elements are still wrong."""
    errors, expected = comparison.errors(bad), comparison.expected[bad].astype(complex)
    for_integers = comparison.stored_as is None
    if for_integers and errors.size > 2 + bad.size // 8:
        return np.ones(errors.shape, np.bool_)  # Few values lie at an edge.
    allowed, leeway = tolerance.allowed(expected), np.zeros(errors.shape)
    for trial in range(2 * _PAIRS if np.isfinite(errors).all() else 0):
        # The kernel rounds at every step, not only at its inputs. So, in some trials, does the reference.
        narrow = trial % 4 == 1 and (for_integers or comparison.stored_as != np.float64)
        if (moved := reference(partial(_jittered, trial, for_integers, narrow))) is None:
            break
        shift = np.nan_to_num(
            np.abs(wrapped(moved[bad], comparison.got.dtype).astype(complex) - expected), posinf=0
        )
        leeway = np.maximum(leeway, shift if for_integers else 2 * shift)
        hopeless = trial > 0 and not for_integers and (errors > _NEAR * (allowed + leeway)).any()
        if hopeless or (errors <= allowed + leeway).all():
            break
    return np.asarray(~(errors - allowed - leeway <= 0))


def _jittered(trial: int, for_integers: bool, narrow: bool, array: Array) -> Array:
    """As `widen`, with each float moved by about the error that a right kernel may make in it.

    Equal values stay equal, and short ones such as 3 and 0.5 stay exact: a case chose those to test a tie.
    Trials come in pairs that move opposite ways, so that a value at an edge crosses it in one.
    """
    result = np.array(widen(array))
    for original, part in zip(components(array), components(result), strict=True):
        if is_float(original.dtype):
            pattern = bits(original).astype(np.uint64)
            is_long = pattern & np.uint64((1 << float_info(original.dtype).nmant * 2 // 3) - 1) != 0
            amplitude = _amplitude(original.dtype, for_integers) * (-1) ** trial
            part *= 1 + amplitude * _noise(pattern, trial // 2) * is_long
    stays_wide = not narrow or result.dtype != np.float64 or array.dtype == np.float64
    return read_only(result if stays_wide else result.astype(np.float32))


def _amplitude(dtype: DType, for_integers: bool) -> float:
    if for_integers:  # A bin or an index comes from a few operations, in single precision at least.
        return 16 * epsilon(np.promote_types(np.float32, f"f{max(dtype.itemsize, 2)}"))
    return base_rtol(dtype) if dtype.itemsize > 2 else epsilon(dtype)


def _noise(pattern: Array, trial: int) -> Array:
    """Of either sign and between 0.5 and 1, by a multiplicative hash."""
    mixed = (pattern + np.uint64(trial << 40)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    uniform = mixed.view(np.int64) / 2.0**64
    return np.asarray(uniform + np.copysign(0.5, uniform))
