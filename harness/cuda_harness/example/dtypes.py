"""Looking at arrays of any dtype, records and `bfloat16` included, as plain numbers."""

from collections.abc import Callable
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
_PIECE = 1 << 15


@cache
def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or dtype.name.startswith(("bfloat", "float"))


@cache
def float_info(dtype: DType) -> Any:
    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def fields(array: Array, label: str = "") -> list[tuple[str, Array]]:
    """A view of each field of a record array, with its subscript. Any other array is its own only field."""
    if array.dtype.names is None:
        return [(label, array)]
    return [field for name in array.dtype.names for field in fields(array[name], f"{label}[{name!r}]")]


def components(array: Array) -> list[Array]:
    """Like `fields`, with complex numbers in two parts."""
    parts: list[Array] = []
    for _, field in fields(array):
        parts += (field.real, field.imag) if field.dtype.kind == "c" else (field,)
    return parts


def with_parts(array: Array, kinds: str, change: Callable[[Array], Array]) -> Array:
    """With `change` applied to its `components` of these kinds, where "f" is any float."""
    if array.dtype.names:
        parts = {name: with_parts(array[name], kinds, change) for name in array.dtype.names}
        layout = [(name, part.dtype, part.shape[array.ndim :]) for name, part in parts.items()]
        return np.asarray(np.rec.fromarrays(list(parts.values()), layout, array.shape))
    if array.dtype.kind == "c" and "f" in kinds:
        return np.asarray(change(array.real) + 1j * change(array.imag))
    return change(array) if ("f" if is_float(array.dtype) else array.dtype.kind) in kinds else array


def has_nan(array: Array) -> bool:
    return any(np.count_nonzero(np.isnan(part)) for part in components(array) if is_float(part.dtype))


def bits(component: Array) -> Array:
    return component.view(_UNSIGNED[component.itemsize])


@cache
def float_dtypes(dtype: DType) -> tuple[DType, ...]:
    return tuple(part.dtype for part in components(np.empty(0, dtype)) if is_float(part.dtype))


@cache
def widened(dtype: DType) -> DType:
    if dtype.names is not None:
        return np.dtype([(name, widened(dtype[name].base), dtype[name].shape) for name in dtype.names])
    if dtype.kind == "c":
        return np.dtype(np.complex128)
    return np.dtype(np.float64) if is_float(dtype) else dtype


def widen(array: Array) -> Array:
    """As `expect` sees a buffer: read-only, with floats in double precision."""
    if array.dtype.kind == "b":
        return read_only(bits(array) != 0)  # A kernel may store any non-zero byte.
    return read_only(array.astype(widened(array.dtype), copy=False))


def read_only(array: Array) -> Array:
    view = array.view()
    view.setflags(write=False)
    return view


def same_bytes(first: Array, second: Array) -> bool:
    """Of two arrays with one layout, a piece at a time."""
    one, other = first.ravel("K"), second.ravel("K")
    starts = range(0, one.size, _PIECE)
    return all(one[at : at + _PIECE].tobytes() == other[at : at + _PIECE].tobytes() for at in starts)
