"""The initial contents of an example's buffers."""

from collections.abc import Callable, Iterable, Mapping
from math import prod
from typing import Any

import numpy as np
from msgspec import Struct

from cuda_harness.backends.buffer import blank
from cuda_harness.example.dtypes import Array, DType, has_nan, is_float, read_only
from cuda_harness.example.request import BASIC_KINDS, Aim, DataKind, has_draws
from cuda_harness.example.seeded import ArrangedGenerator, rewound_generator, seed_array, untie_rows
from cuda_harness.example.special import chosen_buffers, make_special, suits, take_aim
from cuda_harness.spec import Scope
from cuda_harness.spec.case import BufferSpec, Role
from cuda_harness.spec.expression import Expression


class Layout(Struct, frozen=True):
    dtype: DType
    shape: tuple[int, ...]

    @property
    def count(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.count * self.dtype.itemsize


def _layout_of(spec: BufferSpec, scope: Scope) -> Layout:
    dtype = scope.read(_dtype, spec.dtype)
    shape = tuple([scope.integer(length, spec.shape.span) for length in unwrap(scope.evaluate(spec.shape))])
    if min(shape, default=0) < 0:
        raise scope.error(spec.shape.span, f"the shape {shape} has a negative length")
    return Layout(dtype.base, shape + dtype.shape or (1,))


def _dtype(scope: Scope, expression: Expression) -> DType:
    declared = scope.evaluate(expression)
    if (dtype := _buffer_dtype(declared)) is None:
        hint = "Use a full name such as float32 or int64, or a NumPy dtype from reference.py."
        raise scope.error(expression.span, f"{declared!r:.60} is not a dtype that a buffer can have", hint)
    return dtype


def _buffer_dtype(declared: Any) -> DType | None:
    if declared is None or declared is float or declared is int:
        return None
    try:
        dtype: DType = np.dtype(declared)
    except (TypeError, ValueError):
        return None
    return None if dtype.hasobject or dtype.kind in "SUMm" or not dtype.itemsize else dtype


def unwrap(items: Any) -> tuple[Any, ...]:
    """A list in a spec may have brackets of its own."""
    return tuple(items[0] if len(items) == 1 and isinstance(items[0], (list, tuple)) else items)


class Data:
    """Each buffer is made on first use."""

    def __init__(
        self, scope: Scope, kind: DataKind, edited: Mapping[str, Array] | None = None, aim: Aim | None = None
    ) -> None:
        """`edited` takes the place of seeded data."""
        self._aim = aim
        self.scope = scope
        self.kind = kind
        self.is_special = kind not in BASIC_KINDS or edited is not None
        self._arrays = {name: read_only(array) for name, array in edited.items()} if edited else {}
        self._layouts: dict[tuple[str, str], Layout] = {}

    def layout(self, spec: BufferSpec) -> Layout:
        """Worked out once for all the buffers that are declared alike."""
        key = spec.dtype.text, spec.shape.text
        if key not in self._layouts or "rng" in spec.shape.names:
            self._layouts[key] = _layout_of(spec, self.scope)
        return self._layouts[key]

    @property
    def nbytes(self) -> int:
        return sum([self.layout(spec).nbytes for spec in self.scope.case.buffers.values()])

    def initial(self, name: str) -> Array:
        """Read-only. The contents of an unwritten buffer are undefined."""
        if (array := self._arrays.get(name)) is None:
            array = self._arrays[name] = self._make(self.scope.case.buffers[name])
            array.setflags(write=False)
        return array

    def is_of_its_kind(self) -> bool:
        """Whether the kind's name is true of a buffer. It is not of a fill, nor always of unsigned data."""
        seeded = (self.layout(spec).dtype for spec in self.scope.case.buffers.values() if spec.seeded)
        unfit = "bu" if self.kind in (DataKind.MIXED, DataKind.NEGATIVE) else "b"
        return self.is_special or any(dtype.kind not in unfit for dtype in seeded)

    def suitable(self, kinds: Iterable[DataKind]) -> list[DataKind]:
        """The special kinds that would change a buffer."""
        return [kind for kind in kinds if self.suited_to(kind)]

    def suited_to(self, kind: DataKind) -> list[str]:
        specs = self.scope.case.buffers.values()
        return [spec.name for spec in specs if spec.seeded and suits(kind, self.layout(spec).dtype)]

    def has_ties(self) -> bool:
        """Whether a fill repeats a value in an input."""
        specs = (spec for spec in self.scope.case.buffers.values() if spec.fill and spec.role is Role.INPUT)
        return any(
            np.unique(array).size < array.size for array in (self.initial(spec.name) for spec in specs)
        )

    def has_nan(self) -> bool:
        filled = (self.initial(spec.name) for spec in self.scope.case.buffers.values() if spec.fill)
        return any(map(has_nan, filled))

    def _make(self, spec: BufferSpec) -> Array:
        layout = self.layout(spec)
        # Zeros, so that the padding of records is the same every time. Untouched pages cost nothing.
        array = np.zeros(layout.shape, layout.dtype, "F" if spec.column_major else "C")
        label = f"{spec.name}, {self.kind}"
        if spec.seeded:
            self._seed(array, spec.name, rewound_generator(self.scope.entropy(label)))
        elif fill := spec.fill:
            rng = ArrangedGenerator(self.scope.random_bits(label), self.kind) if "rng" in fill.names else None
            value = self.scope.evaluate(fill, self.initial, rng)
            assign(array, value, lambda problem: self.scope.error(fill.span, f"the fill {problem}"))
        return array

    def _seed(self, array: Array, name: str, rng: np.random.Generator) -> None:
        seed_array(array, DataKind.MIXED if self.is_special else self.kind, rng)
        if self._aim:
            if name in self._aim.buffers:
                take_aim(array, self._aim, rng)
        elif self.is_special:
            # Without draws, only the sizes can vary the style.
            seed = self.scope.seed if has_draws(self.scope.case) else self.scope.entropy("the style")
            if name in chosen_buffers(self.suited_to(self.kind), seed):
                make_special(array, self.kind, seed, rng)
        elif self._may_give_indices():
            untie_rows(array)

    def _may_give_indices(self) -> bool:
        outputs = (spec for spec in self.scope.case.buffers.values() if spec.role is Role.OUTPUT)
        return any(self.layout(spec).dtype.kind in "iu" for spec in outputs)


class BlankData(Data):
    """Zeros that cost no memory, for a run that only needs to know where they lie."""

    def _make(self, spec: BufferSpec) -> Array:
        layout = self.layout(spec)
        return (
            blank(layout.nbytes)
            .view(layout.dtype)
            .reshape(layout.shape, order="F" if spec.column_major else "C")
        )


def assign(array: Array, value: Any, error: Callable[[str], Exception]) -> None:
    """`array[...] = value`, refusing what would be changed by more than rounding."""
    try:
        source = np.asarray(value, array.dtype if array.dtype.names else None)
        if (
            source.dtype.kind in "SU"
            or value is None
            or (source.dtype.kind == "c" and array.dtype.kind != "c")
        ):
            raise TypeError(f"it is {value!r:.40}")
        with np.errstate(all="ignore"):
            array[...] = source
            lost = _lost(array, source)
    except (TypeError, ValueError, OverflowError) as problem:
        raise error(f"does not fit {array.dtype.name}{list(array.shape)}: {problem}") from None
    if lost.any():
        raise error(
            f"has {np.broadcast_to(source, lost.shape)[lost][0]}, which does not fit {array.dtype.name}"
        )


def _lost(array: Array, source: Array) -> Array:
    if np.can_cast(source.dtype, array.dtype):
        return np.array(False)
    if is_float(array.dtype) or array.dtype.kind == "c":
        source = source.astype(np.float64) if source.dtype.hasobject else source
        return np.asarray(np.isfinite(source) & ~np.isfinite(array))
    return np.asarray(array != source)
