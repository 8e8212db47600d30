"""How far a right answer may lie from the reference's."""

from dataclasses import dataclass
from functools import cache
from math import sqrt

import numpy as np

from harness.example.dtypes import Array, DType, bits, components, float_info, is_float, widen

_RTOL = {"float64": 1e-12, "float32": 3e-5}
_ROUNDINGS = 4
"""Narrower floats may be off by this many units in the last place."""
_SEEDED_SCALE = 8.0
_SAMPLE = 1 << 16


@dataclass(frozen=True)
class Tolerance:
    rtol: float = 0.0
    atol: float = 0.0

    def allowed(self, expected: Array) -> Array:
        return np.asarray(self.atol + self.rtol * np.abs(expected))


@cache
def base_rtol(dtype: DType) -> float:
    return _RTOL.get(dtype.name) or _ROUNDINGS * float(float_info(dtype).eps)


def default_rtol(dtype: DType, terms: int) -> float:
    """The rounding errors of a sum of `terms` numbers grow as its square root."""
    accumulator = np.dtype(np.float64 if dtype.itemsize == 8 else np.float32)
    return base_rtol(dtype) + _epsilon(accumulator) * sqrt(terms)


def default_atol(expected: Array, rtol: float, dtype: DType) -> float:
    """`rtol` of the root mean square, so an element that cancels is judged like its neighbours."""
    magnitudes = _magnitudes(expected)
    scale = _rms(magnitudes)
    if scale > _SEEDED_SCALE:
        # Sentinels such as -1e30, or a few huge values, must not excuse errors in all the others.
        typical = 8 * float(np.quantile(magnitudes[magnitudes > 0], 0.1, method="lower"))
        scale = min(scale, max(_SEEDED_SCALE, typical))
    # Kernels built with --ftz flush subnormals, except in float16.
    info = float_info(dtype)
    return rtol * scale + float(info.smallest_subnormal if dtype.name == "float16" else info.smallest_normal)


def jittered(array: Array, trial: int) -> Array:
    """As `widen`, with each float moved by about the error that a right kernel may make in it.

    Equal values stay equal, and short ones such as 3 and 0.5 stay exact: a case chose those to test a tie.
    """
    result = np.array(widen(array))
    for original, part in zip(components(array), components(result), strict=True):
        if is_float(original.dtype):
            pattern = bits(original).astype(np.uint64)
            is_long = pattern & np.uint64((1 << float_info(original.dtype).nmant * 2 // 3) - 1) != 0
            amplitude = base_rtol(original.dtype) / (1 if original.dtype.name in _RTOL else _ROUNDINGS)
            part *= 1 + amplitude * _noise(pattern, trial) * is_long
    return widen(result)


def _noise(pattern: Array, trial: int) -> Array:
    """Between -1 and 1, by a multiplicative hash."""
    mixed = (pattern + np.uint64(trial << 40)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return np.asarray(mixed.view(np.int64) / 2.0**63)


@cache
def _epsilon(dtype: DType) -> float:
    return float(float_info(dtype).eps)


def _magnitudes(array: Array) -> Array:
    """Of the finite values in a sample."""
    sample = array.flat[:: array.size // _SAMPLE | 1] if array.size > _SAMPLE else array.ravel()
    magnitudes = np.abs(widen(sample)).astype(np.float64, copy=False)
    return np.asarray(magnitudes[np.isfinite(magnitudes)])


def _rms(magnitudes: Array) -> float:
    if not magnitudes.size or not (largest := float(magnitudes.max())):
        return 0.0
    scaled = magnitudes / largest
    return largest * sqrt(float(scaled @ scaled) / magnitudes.size)
