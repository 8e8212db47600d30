"""What an `expect` key selects from the final buffers."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from cuda_harness.errors import CaseError
from cuda_harness.example.dtypes import Array, bits, components, widen
from cuda_harness.spec import Scope
from cuda_harness.spec.expression import Expression

Selected = Array | CaseError
"""A key can raise on what a kernel wrote."""


def select(key: Expression, scope: Scope, final: Mapping[str, Array]) -> Selected:
    if key.text in final:
        return widen(final[key.text])
    try:
        result = scope.evaluate(key, lambda name: widen(final[name]))
    except CaseError as error:
        return error
    return numbers(result, key, scope)


def numbers(value: object, expression: Expression, scope: Scope) -> Array:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise scope.raised(expression.span, error) from None
    is_huge_integers = array.dtype.hasobject and all(isinstance(item, int) for item in array.flat)
    if array.dtype.kind in "SUMmO" and not is_huge_integers:
        raise scope.error(expression.span, f"expected numbers, got {value!r:.60}")
    return widen(array)


def identical(first: Selected, second: Selected) -> bool:
    if isinstance(first, CaseError) or isinstance(second, CaseError):
        return str(first) == str(second)
    return first.shape == second.shape and not differences(first, second).any()


def differences(first: Array, second: Array) -> Array:
    """Where two arrays of one shape differ. All NaNs are alike."""
    differ = np.zeros(first.shape, np.bool_)
    for one, other in zip(components(first), components(second), strict=True):
        differ |= collapse((one != other) & ((one == one) | (other == other)), first.ndim)
    return differ


def collapse(mask: Array, ndim: int) -> Array:
    """From a mask over a record's array field to one over the records."""
    return np.asarray(np.any(mask, axis=tuple(range(ndim, np.ndim(mask)))))


def filled(array: Array, byte: int) -> Array:
    result = np.empty_like(array)
    result.ravel(order="K").view(np.uint8).fill(byte)
    return result


def holding(array: Array, byte: int) -> list[Array]:
    """For each of its components, where all bytes are `byte`."""
    return [bits(part) == repeated(byte, part.itemsize) for part in components(array)]


def overwritten(array: Array, masks: list[Array], byte: int) -> Array:
    result = array.copy(order="K")
    for part, mask in zip(components(result), masks, strict=True):
        bits(part)[mask] = repeated(byte, part.itemsize)
    return result


@cache
def repeated(byte: int, count: int) -> int:
    return int.from_bytes(bytes([byte]) * count)
