"""Shrinking the data of a failure to the few values that matter."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from cuda_harness.errors import OverBudget
from cuda_harness.example.data import Data
from cuda_harness.example.dtypes import Array, is_float
from cuda_harness.example.regions import subscript
from cuda_harness.example.request import DataKind
from cuda_harness.findings import Finding

Trial = Callable[[Mapping[str, Array]], Finding | None]
"""Runs the example on these in place of the seeded buffers, and gives the failure if it still shows."""
Place = tuple[str, int]

_ALL_ALIKE = (DataKind.ZEROS, DataKind.CONSTANT, DataKind.TIES)
_MOST_LISTED = 8
_MOST_NAMED = 6
_MOST_ELEMENTS = 1 << 16
_MOST_BYTES = 1 << 22
_STEPS_IN_A_DECADE = 900
"""Numbers of three digits."""


def can_shrink(data: Data) -> bool:
    seeded = [data.layout(spec) for spec in data.scope.case.buffers.values() if spec.seeded]
    is_plain = all(each.dtype.kind in "iub" or is_float(each.dtype) for each in seeded)
    return (
        is_plain and 0 < sum(each.count for each in seeded) <= _MOST_ELEMENTS and data.nbytes <= _MOST_BYTES
    )


def values_that_matter(data: Data, trial: Trial) -> str:
    """As in "x = [-inf, 0, -inf]: y[0] is nan, expected 0". Empty if they are many, or `trial` gives up."""
    seeded = {name: data.initial(name) for name, spec in data.scope.case.buffers.items() if spec.seeded}
    with suppress(OverBudget):
        for filler in (0, 1):
            if text := _Shrinker(seeded, filler, data.kind, trial).shrink():
                return text
    return ""


class _Shrinker:
    """Every element that is not in `_kept` holds the filler."""

    def __init__(self, seeded: dict[str, Array], filler: int, kind: DataKind, trial: Trial) -> None:
        self._seeded, self._filler, self._kind, self._trial = seeded, filler, kind, trial
        self._kept: dict[Place, float] = {
            (name, index): value
            for name, array in seeded.items()
            for index, value in enumerate(
                (array.astype(float) if is_float(array.dtype) else array).ravel().tolist()
            )
        }
        self._finding: Finding | None = None

    def shrink(self) -> str:
        if self._fails({}):
            # From other data, that would be another failure.
            return self._text(False) if self._kind in _ALL_ALIKE else ""
        if not self._fails(self._kept) or not self._drop_elements():
            return ""
        for value in dict.fromkeys(self._kept.values()):
            # Equal values change together, as their tie may be the cause.
            for simple in (1, 0, -1) if value not in (0, 1) else ():
                if self._fails({at: simple if each == value else each for at, each in self._kept.items()}):
                    break
        is_threshold = False
        for place, value in list(self._kept.items()):
            if np.isfinite(value) and value not in (0, 1, -1):
                is_threshold = self._shorten(place, value)
        return self._text(is_threshold and sum(each not in (0, 1, -1) for each in self._kept.values()) == 1)

    def _fails(self, kept: dict[Place, float]) -> bool:
        """If so, these are the best values so far."""
        if finding := self._trial(self._arrays(kept)):
            self._kept, self._finding = kept, finding
        return finding is not None

    def _arrays(self, kept: dict[Place, float]) -> dict[str, Array]:
        arrays = {name: np.full_like(array, self._filler) for name, array in self._seeded.items()}
        for name, array in arrays.items():
            own = {index: value for (owner, index), value in kept.items() if owner == name}
            is_signed = array.dtype.kind not in "ub"
            array.flat[list(own)] = [value if is_signed else abs(value) for value in own.values()]
        return arrays

    def _drop_elements(self) -> bool:
        """Runs of them, each time half as long. Returns whether few are left."""
        length = len(self._kept)
        while length > 1:
            length = (length + 1) // 2
            places = list(self._kept)
            if len(places) > 4 * _MOST_LISTED * length:
                return False
            for start in reversed(range(0, len(places), length)):
                run = set(places[start : start + length])
                self._fails({at: value for at, value in self._kept.items() if at not in run})
        return len(self._kept) <= _MOST_LISTED

    def _shorten(self, place: Place, value: float) -> bool:
        """To three digits. Huge and tiny values go towards 1 while they fail, which gives a threshold."""
        sign = 1 if value > 0 else -1

        def fails_at(magnitude: float) -> bool:
            return self._fails(self._kept | {place: sign * magnitude})

        if isinstance(value, int):
            low, high = 1, abs(value)
            while self._kind is DataKind.HUGE and high - low > 1:
                low, high = (low, middle) if fails_at(middle := (low + high) // 2) else (middle, high)
            return self._kind is DataKind.HUGE
        if self._kind not in (DataKind.HUGE, DataKind.TINY):
            any(fails_at(float(f"{abs(value):.{digits}g}")) for digits in (1, 2, 3))
            return False
        way, last = (1 if abs(value) > 1 else -1), _rank(abs(value))
        ranks = range(0, last + 2 * way, way)
        return bisect_left(ranks, True, key=lambda rank: fails_at(_three_digits(rank))) < len(ranks)

    def _text(self, is_threshold: bool) -> str:
        assert self._finding is not None
        arrays = self._arrays(self._kept)
        telling = {name for (name, _), value in self._kept.items() if value not in (0, 1, -1)}
        texts = [
            self._buffer_text(arrays, name) for name in sorted(arrays, key=lambda name: name not in telling)
        ]
        if not all(texts):
            return ""
        result = self._finding.details.get("worst", self._finding.message)
        return f"{'from ' * is_threshold}{'; '.join(texts)}: {result}"

    def _buffer_text(self, arrays: dict[str, Array], name: str) -> str:
        array = arrays[name]
        kept = {index: _number(value, array) for (owner, index), value in self._kept.items() if owner == name}
        if 0 < array.size <= _MOST_LISTED and (kept or array.size < 4):
            words = np.array([kept.get(index, str(self._filler)) for index in range(array.size)])
            return f"{name} = {words.reshape(array.shape).squeeze().tolist()}".replace("'", "")
        if len(kept) > _MOST_NAMED:
            return ""
        places = (tuple(map(int, np.unravel_index(index, array.shape))) for index in kept)
        named = [f"{subscript(name, at)} = {word}" for at, word in zip(places, kept.values(), strict=True)]
        return ", ".join([*named, f"the rest {self._filler}"]) if kept else f"{name} = all {self._filler}"


def _number(value: float, array: Array) -> str:
    if not is_float(array.dtype):
        return str(int(value if array.dtype.kind == "i" else abs(value)))
    if value == 0 and np.signbit(value):
        return "-0.0"
    stored = np.array(value, array.dtype)
    spellings = (f"{value:.{digits}g}" for digits in (3, 5, 9))
    return next((text for text in spellings if np.array(float(text), array.dtype) == stored), repr(value))


def _rank(magnitude: float) -> int:
    """Its place among the numbers of three digits, where 1 has place 0."""
    digits, decade = f"{magnitude:.2e}".replace(".", "").split("e")
    return int(decade) * _STEPS_IN_A_DECADE + int(digits) - 100


def _three_digits(rank: int) -> float:
    decade, digits = divmod(rank, _STEPS_IN_A_DECADE)
    return float(f"{100 + digits}e{decade - 2}")
