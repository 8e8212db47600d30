"""Seeded data of the special kinds: what random numbers never are, such as zero, equal, sorted or huge."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from random import Random

import numpy as np

from cuda_harness.example.dtypes import Array, DType, components, float_info, is_float
from cuda_harness.example.request import SEEDS_APART, STYLES, Aim, DataKind

_HUGE_EDGES = (3, 7, 10, 16, 33, 64, 512)
"""Powers of two between which something overflows: `exp`, a half's square, an int, a float's square."""
_TINY_EDGES = (6, 12, 20, 40, 70, 126, 530)
_INTEGER_EDGES = (11, 16, 24, 32, 53)


@cache
def suits(kind: DataKind, dtype: DType) -> bool:
    """Whether the kind changes a buffer of this dtype."""
    return any(_suits(kind, part.dtype) for part in components(np.empty(0, dtype)))


def chosen_buffers(names: list[str], seed: int) -> list[str]:
    """All of them, or one: a product of two huge numbers only overflows, and zero over zero has no answer."""
    choices = Random(seed)
    return names if len(names) < 2 or choices.random() < 0.5 else [choices.choice(names)]


def make_special(array: Array, kind: DataKind, seed: int, rng: np.random.Generator) -> None:
    """`array` holds basic data. The seed alone decides the style, so that it lasts while sizes shrink."""
    for part in components(array) if array.size else ():
        if _suits(kind, part.dtype):
            part[...] = _MAKERS[kind](_Maker(part, seed, rng)).reshape(part.shape)


def take_aim(array: Array, aim: Aim, rng: np.random.Generator) -> None:
    """`array` holds basic data."""
    for part in components(array) if array.size else ():
        if _suits(DataKind.COMPARED, part.dtype):
            part[...] = _Maker(part, 0, rng).aimed(aim).reshape(part.shape)


def _suits(kind: DataKind, dtype: DType) -> bool:
    if kind is DataKind.MASKED:
        return is_float(dtype) and bool(np.isinf(np.array(-np.inf).astype(dtype)))
    if kind in (DataKind.TINY, DataKind.NAN):
        return is_float(dtype)
    return dtype.kind != "b" or kind in (DataKind.ZEROS, DataKind.CONSTANT, DataKind.SORTED)


class _Maker:
    """Sees a buffer as rows along its last axis."""

    def __init__(self, basic: Array, seed: int, rng: np.random.Generator) -> None:
        self._dtype, self._is_float = basic.dtype, is_float(basic.dtype)
        self._rows = basic.reshape(-1, basic.shape[-1]).astype(np.float64 if self._is_float else basic.dtype)
        if basic.dtype.kind in "iu":
            self._rows = np.fmod(self._rows, 101)  # Alike or in order, they add up.
        self._shape = self._rows.shape
        self._style = seed // SEEDS_APART % STYLES
        self._choices = Random(f"style {seed}")
        self._rng = rng

    def zeros(self) -> Array:
        rows, (height, width) = self._rows, self._shape
        zero = 0.0 * self._signs_of_a_style() if self._is_float else 0
        match self._style:
            case 1:
                places = np.array(True)
            case 2 | 5:
                places = self._some((height, 1) if self._style == 2 else (1, width), 0.5)
            case 3 | 6 if self._is_float:  # A zero is then the maximum, or the minimum.
                rows = np.copysign(rows, self._style - 4)
                places, zero = self._few(), self._choices.choice((zero, -0.0))
            case 7:
                places = self._leading()[:, :: self._choices.choice((1, -1))]
            case _:
                places = self._some(self._shape, 0.95 if self._style == 4 else 0.5)
        return np.where(places, zero, rows)

    def constant(self) -> Array:
        rows = self._rows
        # Eight bits, so that sums are exact, and odd, so that none lies at a round threshold.
        values = (np.floor(rows * 64) + 0.5) / 64 if self._is_float else rows
        if self._style % 4 == 3:
            return np.where(self._some((len(rows), 1), 0.5), values[:, :1], rows)
        columns = values[:1] if len(rows) > 1 else values[:, :1]
        return np.broadcast_to((values[:, :1], columns, values[:1, :1])[self._style % 4], self._shape)

    def narrow(self) -> Array:
        if not self._is_float:
            return np.asarray(self._rows[0, 0] + self._rng.integers(0, 4, self._shape, self._dtype))
        centre = self._rng.uniform(0.5, 0.9) * (1, 1, -1, 1)[self._style // 2]
        return centre * (1 + 2.0 ** (-8, -4)[self._style % 2] * self._rng.random(self._shape))

    def sorted(self) -> Array:
        rows, way = self._rows, (1, -1)[self._style % 2]
        if self._style < 2 or (self._style < 4 and len(rows) == 1):
            return np.sort(rows, axis=1)[:, ::way]
        if self._style < 4:
            return np.sort(rows, axis=0)[::way]
        count = 0 if self._style < 6 else 3
        runs = np.split(rows.ravel(), np.sort(self._rng.integers(0, rows.size, count)))
        return np.concatenate([np.sort(run)[:: way * (-1) ** number] for number, run in enumerate(runs)])

    def ties(self) -> Array:
        values = np.array([1, 2, 3, 4, 5] if self._dtype.kind == "u" else [1, 2, -1, -2, 3])
        if self._style % 4 == 3:  # The first of the largest is seldom at the start of its row.
            return np.where(self._few(), 3, np.where(self._few(), values.min(), 2))
        return self._rng.choice(values[: (2, 3, 5)[self._style % 4]], self._shape)

    def huge(self) -> Array:
        if not self._is_float:
            return self._huge_integers()
        largest = float(float_info(self._dtype).max)
        exponents = self._exponents(_HUGE_EDGES, np.log2(largest))
        return self._among_basic_data(np.minimum(2.0**exponents, largest) * self._signs_of_a_style())

    def tiny(self) -> Array:
        least = float(float_info(self._dtype).smallest_subnormal)
        exponents = self._exponents(_TINY_EDGES, -np.log2(least))
        return self._among_basic_data(np.maximum(2.0**-exponents, least) * self._signs_of_a_style())

    def masked(self) -> Array:
        height, width = self._shape
        match self._style:
            case 1 | 2:
                mask = self._leading()[:, :: 1 if self._style == 1 else -1]
            case 3:
                mask = np.ones(self._shape, np.bool_)
            case 5:
                mask = np.arange(width) > np.arange(height)[:, None]
            case _:
                mask = self._few() if self._style == 6 else self._some(self._shape, 0.7)
        full = np.flatnonzero(mask.all(axis=1))
        mask[full, self._rng.integers(0, width, full.size)] = False
        return np.where(mask, -np.inf, self._rows)

    def nan(self) -> Array:
        end = np.arange(self._shape[1]) == (0, self._shape[1] - 1)[self._style % 2]
        return np.where(end if self._style % 4 > 1 else self._few(), np.nan, self._rows)

    def aimed(self, aim: Aim) -> Array:
        info = float_info(self._dtype) if self._is_float else np.iinfo(self._dtype)
        values = aim.centre + aim.spread * self._rng.uniform(-1, 1, self._shape)
        values = values.clip(float(info.min), float(info.max)) if self._is_float else values.round()
        fits = (values >= float(info.min)) & (values <= float(info.max))
        return np.where(fits & (aim.is_everywhere | self._few()), values, self._rows)

    def _huge_integers(self) -> Array:
        info = np.iinfo(self._dtype)
        bits = [*(edge for edge in _INTEGER_EDGES if edge < info.max.bit_length()), info.bits]
        top = min(2 ** bits[-1 - self._style % len(bits)], info.max)
        low = self._choices.choice((top // 2 + 1, max(info.min, -top)))
        values = self._rng.integers(low, top, self._shape, self._dtype, endpoint=True)
        if top == info.max:
            values[self._few()] = self._choices.choice((info.max, info.min or info.max))
        elif info.min and self._choices.random() < 0.3:
            values = -values
        return self._among_basic_data(values)

    def _exponents(self, edges: tuple[int, ...], limit: float) -> Array:
        """Close together, since one that overflows in any kernel would leave the others unjudged."""
        bands = list(pairwise([*(edge for edge in edges if edge < limit - 1), limit, limit]))
        centre = self._choices.uniform(*bands[self._style % len(bands)])
        return np.asarray(centre + self._rng.uniform(-1, 1, self._shape))

    def _among_basic_data(self, values: Array) -> Array:
        return np.where(self._few(), values, self._rows) if self._choices.random() < 0.25 else values

    def _signs_of_a_style(self) -> Array | int:
        return self._choices.choice((1, -1, 0, 0)) or self._signs()

    def _signs(self) -> Array:
        return np.where(self._rng.random(self._shape) < 0.5, 1.0, -1.0)

    def _some(self, shape: tuple[int, ...], share: float) -> Array:
        """At least one."""
        draws = self._rng.random(shape)
        return np.asarray(draws <= max(share, draws.min()))

    def _few(self) -> Array:
        return self._some(self._shape, min(0.3, 3 / self._shape[1]))

    def _leading(self) -> Array:
        height, width = self._shape
        return np.asarray(np.arange(width) < self._rng.integers(1, max(width, 2), (height, 1)))


_MAKERS: dict[DataKind, Callable[[_Maker], Array]] = {
    DataKind.ZEROS: _Maker.zeros,
    DataKind.CONSTANT: _Maker.constant,
    DataKind.NARROW: _Maker.narrow,
    DataKind.SORTED: _Maker.sorted,
    DataKind.TIES: _Maker.ties,
    DataKind.HUGE: _Maker.huge,
    DataKind.TINY: _Maker.tiny,
    DataKind.MASKED: _Maker.masked,
    DataKind.NAN: _Maker.nan,
}
