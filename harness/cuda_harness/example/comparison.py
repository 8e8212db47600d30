"""Comparing two arrays of numbers, a piece at a time so that a large example needs little extra memory."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from cuda_harness.example.dtypes import Array, DType
from cuda_harness.example.tolerance import Tolerance

_PIECE = 1 << 16


class Comparison(Struct, frozen=True):
    """`got` and `expected` have one shape."""

    got: Array
    expected: Array
    stored_as: DType | None
    """The float dtype that the kernel wrote; None for integers."""

    def outliers(self, tolerance: Tolerance) -> Array:
        if self.got.size <= _PIECE:
            return self._outliers(self.got, self.expected, tolerance)
        bad = np.empty(self.got.shape, np.bool_)
        for piece in _pieces(self.got.shape):
            bad[piece] = self._outliers(self.got[piece], self.expected[piece], tolerance)
        return bad

    def errors(self, where: Array) -> Array:
        """Infinite where only one side is NaN."""
        return np.nan_to_num(_distance(self.got[where], self.expected[where]), nan=np.inf, posinf=np.inf)

    def _outliers(self, got: Array, expected: Array, tolerance: Tolerance) -> Array:
        if self.stored_as is None and tolerance == Tolerance():
            return np.asarray(got != expected)
        # Subtracting, where `<=` would let an infinite expected value allow anything.
        bad = np.asarray(~(_distance(got, expected) - tolerance.allowed(expected) <= 0))
        if self.stored_as is not None and bad.any():
            bad[bad] = ~_as_close_as_can_be(got[bad], expected[bad], self.stored_as, tolerance.rtol)
        return bad


def is_within(got: Array, expected: Array, rtol: float, atol: float) -> bool:
    """False wherever either is not finite."""
    if got.size > _PIECE:
        return all(is_within(got[each], expected[each], rtol, atol) for each in _pieces(got.shape))
    excess = np.abs(got - expected) - rtol * np.abs(expected)
    return bool(np.count_nonzero(excess <= atol) == got.size)


def wrapped(expected: Array, dtype: DType) -> Array:
    """Whole numbers, wrapped into an integer dtype as the kernel's arithmetic would."""
    if dtype.kind not in "iu" or expected.dtype == dtype:
        return expected
    if expected.dtype.kind == "f" and not (np.abs(expected) < 2**63).all():
        return expected
    if expected.dtype.kind == "f" and (expected == np.rint(expected)).all():
        return expected.astype(np.int64).astype(dtype)
    if expected.dtype.hasobject:
        return np.asarray(expected % 2**64, object).astype(np.uint64).astype(dtype)
    return expected.astype(dtype) if expected.dtype.kind in "iub" else expected


def _distance(got: Array, expected: Array) -> Array:
    if got.dtype.kind in "iu" and got.dtype == expected.dtype:
        return np.asarray(
            (np.maximum(got, expected) - np.minimum(got, expected)).astype(f"u{got.itemsize}"), float
        )
    return np.asarray(np.abs(got - (expected.astype(np.float64) if expected.dtype.kind == "b" else expected)))


def _as_close_as_can_be(got: Array, expected: Array, dtype: DType, rtol: float) -> Array:
    """Both NaN, or equal once rounded, which covers infinities and values at the edge of overflow."""
    close = np.isnan(got) & np.isnan(expected) | (got == expected)
    if expected.dtype.kind != "c":
        close |= (got == expected.astype(dtype)) | np.isinf(got) & (
            got == (expected * (1 + rtol)).astype(dtype)
        )
    return np.asarray(close)


def _pieces(shape: tuple[int, ...]) -> Iterator[tuple[int | slice, ...]]:
    row = int(np.prod(shape[1:]))
    if row > _PIECE:
        yield from ((first, *rest) for first in range(shape[0]) for rest in _pieces(shape[1:]))
    else:
        step = _PIECE // row
        yield from ((slice(first, first + step),) for first in range(0, shape[0], step))
