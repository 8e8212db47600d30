"""How far a right answer may lie from the reference's."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from math import sqrt

import numpy as np

from cuda_harness.example.dtypes import Array, DType, float_info, widen

_RTOL = {"float64": 1e-12, "float32": 3e-5, "bfloat16": 2**-6}
_ROUNDINGS = 4
"""Other narrow floats may be off by this many units in the last place."""
_LOOSEST = 0.25
"""Four units of an 8-bit float would let nearly anything pass."""
_SEEDED_SCALE = 8.0
_SAMPLE = 1 << 16


@dataclass(frozen=True)
class Tolerance:
    rtol: float = 0.0
    atol: float = 0.0

    def only(self, bounds: Iterable[str]) -> "Tolerance":
        return Tolerance(**{bound: getattr(self, bound) for bound in bounds})

    def allowed(self, expected: Array) -> Array:
        return np.asarray(self.atol + self.rtol * np.abs(expected))


@cache
def base_rtol(dtype: DType) -> float:
    return _RTOL.get(dtype.name) or min(_ROUNDINGS * float(float_info(dtype).eps), _LOOSEST)


def default_rtol(dtype: DType, terms: int) -> float:
    """The rounding errors of a sum of `terms` numbers grow as its square root."""
    accumulator = np.dtype(np.float64 if dtype.itemsize == 8 else np.float32)
    return base_rtol(dtype) + 3 * epsilon(accumulator) * sqrt(terms)


def default_atol(expected: Array, rtol: float, dtype: DType) -> float:
    """`rtol` of the root mean square, so an element that cancels is judged like its neighbours."""
    magnitudes = _magnitudes(expected)
    scale = _rms(magnitudes)
    if scale > _SEEDED_SCALE:
        # Sentinels such as -1e30, or a few huge values, must not excuse errors in all the others.
        typical = 8 * float(np.quantile(magnitudes[magnitudes > 0], 0.1, method="lower"))
        scale = min(scale, max(_SEEDED_SCALE, typical))
    return rtol * scale + least_kept(dtype)


def least_kept(dtype: DType) -> float:
    """Kernels built with --ftz flush subnormals, except in float16."""
    info = float_info(dtype)
    return float(info.smallest_subnormal if dtype.name == "float16" else info.smallest_normal)


@cache
def epsilon(dtype: DType) -> float:
    return float(float_info(dtype).eps)


def root_mean_square(array: Array) -> float:
    return _rms(_magnitudes(array))


def _magnitudes(array: Array) -> Array:
    """Of the finite values in a sample."""
    sample = array.flat[:: array.size // _SAMPLE | 1] if array.size > _SAMPLE else array.ravel()
    magnitudes = np.abs(widen(sample)).astype(np.float64, copy=False)
    return np.asarray(magnitudes[np.isfinite(magnitudes)])


def _rms(magnitudes: Array) -> float:
    if not magnitudes.size or not (largest := float(magnitudes.max())):
        return 0.0
    scaled = magnitudes / largest
    return largest * sqrt(float(np.square(scaled).sum()) / magnitudes.size)
