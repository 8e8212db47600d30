"""Seeded data, in several kinds, since ordinary random numbers hide ordinary bugs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cuda_harness.example.dtypes import Array, components, is_float
from cuda_harness.example.request import DataKind

_FLOAT_RANGES = {
    DataKind.MIXED: (2.0, -2.0),
    DataKind.SPIKE: (1.0, -1.0),
    DataKind.NEGATIVE: (-1.0, 0.0),
    DataKind.POSITIVE: (1.0, 0.0),
}
"""The second end is never drawn."""

_WIDE_INTEGERS = {"uint16": 2**12, "uint32": 2**29, "uint64": 2**61, "int64": 2**33}
"""Keys, packed fields and offsets need their high bits tried. Products of an int32 must not overflow."""

_SPIKES = {
    DataKind.MIXED: (),
    DataKind.SPIKE: ((0, -1), (-1, 1)),
    DataKind.NEGATIVE: ((-1, -1),),
    DataKind.POSITIVE: ((0, 1),),
}
"""The position and sign of each. The last element is in the tail of every axis."""

_LONG_ROW = 64
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_GENERATOR = np.random.Generator(np.random.PCG64(0))
_STATE: Any = _GENERATOR.bit_generator.state


def rewound_generator(entropy: int) -> np.random.Generator:
    """Good until the next call. Making a new one takes longer than filling a small buffer."""
    _STATE["state"]["state"] = entropy
    _GENERATOR.bit_generator.state = _STATE
    return _GENERATOR


def seed_array(array: Array, kind: DataKind, rng: np.random.Generator) -> None:
    for component in components(array):
        if component.dtype.kind == "b":
            component[...] = rng.integers(0, 2, component.shape, np.bool_)
        elif is_float(component.dtype):
            _seed_floats(component, kind, rng)
        else:
            _seed_integers(component, kind, rng)


def _seed_floats(array: Array, kind: DataKind, rng: np.random.Generator) -> None:
    start, end = _FLOAT_RANGES[kind]
    values = rng.random(array.shape, _DOUBLE if array.itemsize == 8 else _SINGLE)
    values *= end - start
    np.add(values, start, out=array, casting="unsafe")
    for position, sign in _SPIKES[kind] if array.size else ():
        array.flat[position] = sign * rng.uniform(6, 8)


def untie_rows(array: Array) -> None:
    """In a long row of floats the largest may tie by chance, and a test of `ties` would then fail by luck."""
    if array.dtype == _SINGLE and array.size and array.shape[-1] >= _LONG_ROW:
        for find, way in ((np.argmax, np.inf), (np.argmin, -np.inf)):
            places = find(array, axis=-1, keepdims=True)
            np.put_along_axis(array, places, np.nextafter(np.take_along_axis(array, places, -1), way), -1)


def _seed_integers(array: Array, kind: DataKind, rng: np.random.Generator) -> None:
    signed = array.dtype.kind == "i"
    # Values of one sign add up, so they are smaller.
    top = min(np.iinfo(array.dtype).max // 8, 1000 if kind is DataKind.MIXED and array.itemsize > 2 else 100)
    if kind is DataKind.POSITIVE and array.dtype.name in _WIDE_INTEGERS:
        top = _WIDE_INTEGERS[array.dtype.name]
    low, high = (-top, top) if signed else (0, top)
    if kind is DataKind.NEGATIVE and signed:
        high = -1
    elif kind in (DataKind.NEGATIVE, DataKind.POSITIVE):
        low = 1
    array[...] = rng.integers(low, high, array.shape, array.dtype, endpoint=True)
    for position, sign in _SPIKES[kind] if array.size else ():
        array.flat[position] = sign * int(rng.integers(top + 1, 2 * top)) if signed or sign > 0 else 0


class ArrangedGenerator(np.random.Generator):
    """A fill's `rng`, which moves the extremes of independent draws to where `kind` has its spikes.

    Any order of such draws is as likely as another, so the fill could have given this one by itself.
    """

    def __init__(self, bit_generator: np.random.BitGenerator, kind: DataKind) -> None:
        super().__init__(bit_generator)
        self.kind = kind


def _arranged(name: str, parameter_count: int) -> Callable[..., Any]:
    def draw(self: ArrangedGenerator, *args: Any, **keywords: Any) -> Any:
        values = getattr(np.random.Generator, name)(self, *args, **keywords)
        if not _SPIKES.get(self.kind):
            return values
        parameters = [*args[:parameter_count], *(value for key, value in keywords.items() if key != "size")]
        if isinstance(values, np.ndarray) and values.size and not any(map(np.ndim, parameters)):
            flat = values.flat
            for position, sign in _SPIKES[self.kind]:
                extreme = values.argmax() if sign > 0 else values.argmin()
                flat[position], flat[extreme] = flat[extreme], flat[position]
        return values

    return draw


for _name, _count in {"random": 0, "standard_normal": 0, "normal": 2, "uniform": 2, "integers": 2}.items():
    setattr(ArrangedGenerator, _name, _arranged(_name, _count))
