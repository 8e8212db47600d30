"""Edge and random operands. They come from a hash, so no release of NumPy changes them."""

import hashlib
from collections.abc import Sequence

import numpy as np

from cuda_harness.backends.cpu.translate.forms import bits_of

ROWS = 1280
_EXPONENT_BITS = {"f16": 5, "bf16": 8, "f32": 8, "f64": 11, "e4m3": 4, "e5m2": 5}
_CONVERSION_LIMITS = (7, 8, 15, 16, 31, 32, 63, 64)
"""Powers of two at which an integer type ends."""


def noise(label: object, count: int) -> np.ndarray:
    return np.frombuffer(hashlib.shake_128(repr(label).encode()).digest(8 * count), np.uint64).copy()


def operands(types: Sequence[str]) -> np.ndarray:
    """A row of bit patterns for each operand. Each edge of the first meets each edge of the second."""
    return np.stack([_column(type_, position) for position, type_ in enumerate(types)])


def _column(type_: str, position: int, label: str = "") -> np.ndarray:
    if type_.endswith("x2"):
        low, high = _column(type_[:-2], position), _column(type_[:-2], position, "high")[::-1]
        return low | high << np.uint64(bits_of(type_) // 2)
    random = noise((type_, position, label), ROWS)
    if type_ == "pred":
        return random % 2
    is_float = type_ in _EXPONENT_BITS
    edges = np.array(_float_edges(type_) if is_float else _integer_edges(bits_of(type_)), np.uint64)
    column = (
        _moderate_floats(type_, random) if is_float else random >> random % bits_of(type_) * (random >> 9 & 1)
    )
    column[::5] = random[::5]
    pairs = np.arange(len(edges) ** 2)
    choices = (pairs % len(edges), pairs // len(edges), random[pairs] % len(edges))
    column[pairs] = edges[choices[min(position, 2)]]
    return column & np.uint64((1 << bits_of(type_)) - 1)


def _integer_edges(bits: int) -> list[int]:
    top = 1 << bits - 1
    small = [
        0,
        1,
        2,
        3,
        7,
        8,
        15,
        16,
        24,
        31,
        32,
        33,
        63,
        64,
        127,
        128,
        255,
        256,
        0x7FFF,
        0x800000,
        0x1000001,
    ]
    return [value % (2 * top) for value in (*small, top - 1, top, top + 1, -1, -2, -32, -129)]


def _float_edges(type_: str) -> list[int]:
    exponent_bits = _EXPONENT_BITS[type_]
    unit = 1 << bits_of(type_) - 1 - exponent_bits
    one, infinity = unit * (2 ** (exponent_bits - 1) - 1), unit * (2**exponent_bits - 1)
    tiny = [0, 1, unit - 1, unit]
    near_one = [one - unit, one - 1, one, one + 1, one + unit // 2, one + unit + unit // 4]
    huge = [infinity - 1, infinity, infinity + 1, infinity + unit // 2]
    return [sign | value for sign in (0, unit << exponent_bits) for value in (*tiny, *near_one, *huge)]


def _moderate_floats(type_: str, random: np.ndarray) -> np.ndarray:
    """Mostly of like size, so that sums round and cancel. Some have short fractions, which make ties."""
    exponent_bits = _EXPONENT_BITS[type_]
    fraction_bits = bits_of(type_) - 1 - exponent_bits
    bias = 2 ** (exponent_bits - 1) - 1
    scales = [*range(-4, 6), *range(-4, 6), *_CONVERSION_LIMITS, -15, -24, -25, -127, -140]
    exponents = np.clip(np.array(scales) + bias, 0, 2 * bias).astype(np.uint64)
    dropped = random // 7 % (fraction_bits + 1) * (random >> 20 & 1)
    fraction = (random >> 11) % (1 << fraction_bits) >> dropped << dropped
    sign = random >> 63 << bits_of(type_) - 1
    return sign | exponents[random % len(exponents)] << fraction_bits | fraction
