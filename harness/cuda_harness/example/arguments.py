"""Checking `args` against a kernel's real signature, and packing them as it expects."""

from collections.abc import Sequence
from functools import cache
from itertools import zip_longest
from numbers import Real
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from cuda_harness.backends.protocol import Pointer
from cuda_harness.build.signature import Kind, Parameter, Type
from cuda_harness.example.dtypes import DType, components, is_float
from cuda_harness.example.views import BufferView
from cuda_harness.spec.builtins import Struct

_TAKER = "<kernel or function>"
_FLOATS = (Kind.FLOAT, Kind.BFLOAT)


class Mismatch(Exception):
    def __init__(self, problem: str, position: int | None = None) -> None:
        super().__init__(problem)
        self.position = position


class _Block:
    """A kernel's parameters or a struct, filled from the start."""

    data = b""
    pointers: tuple[Pointer, ...] = ()

    @classmethod
    def of(cls, value: Any) -> Self:
        block = cls()
        block.add_member(value)
        return block

    def pad_to(self, offset: int) -> None:
        self.data = self.data.ljust(offset, b"\0")

    def align(self, alignment: int) -> None:
        self.data += bytes(-len(self.data) % alignment)

    def add_pointer(self, argument: Any) -> None:
        if argument is not None:
            if not isinstance(argument, BufferView) or (offset := argument.offset) is None:
                raise Mismatch("must be a buffer, a view of one such as x[3:], or None")
            self.pointers += (Pointer(len(self.data), argument.index, offset),)
        self.data += bytes(8)

    def add_member(self, value: Any) -> None:
        self.align(alignment := _alignment(value))
        if isinstance(value, Struct):
            for member in value.members:
                self.add_member(member)
            self.align(alignment)
        elif _is_pointer(value):
            self.add_pointer(value)
        else:
            self.data += value.tobytes()


def pack(
    arguments: Sequence[Any], parameters: Sequence[Parameter], taker: str = "kernel"
) -> tuple[bytes, tuple[Pointer, ...]]:
    if len(arguments) != len(parameters):
        raise Mismatch(f"the {taker} takes {len(parameters)} arguments, but gets {len(arguments)}")
    block = _Block()
    for position, parameter in enumerate(parameters):
        try:
            block.pad_to(parameter.offset)
            _add_argument(block, arguments[position], parameter)
        except Mismatch as mismatch:
            raise Mismatch(f"argument {position + 1} {mismatch}".replace(_TAKER, taker), position) from None
    return block.data, block.pointers


def pack_by_value(value: Any) -> bytes:
    """For a symbol: an array's contents, or a struct of numbers."""
    packed = _Block.of(np.asarray(value) if isinstance(value, BufferView) else value)
    if packed.pointers:
        raise Mismatch("holds a pointer, which only `args` can pass")
    return packed.data


def describe(argument: Any, names: Sequence[str]) -> str:
    if isinstance(argument, Struct):
        return f"{{{', '.join(describe(member, names) for member in argument.members)}}}"
    if isinstance(argument, BufferView) and (offset := argument.offset) is not None:
        return names[argument.index] + (f" + {offset // argument.itemsize}" if offset else "")
    if isinstance(argument, np.ndarray) and argument.ndim:
        return f"a copy, {argument.dtype.name}{list(argument.shape)}"
    return "nullptr" if argument is None else f"{argument!s:.40}"


def side_by_side(
    arguments: Sequence[Any],
    parameters: Sequence[Parameter],
    names: Sequence[str],
    marked: int | None,
    taker: str = "kernel",
) -> str:
    wanted = [f"the {taker} takes", *(str(parameter.type) for parameter in parameters)]
    given = ["the case gives"]
    for argument in arguments:
        is_buffer = isinstance(argument, BufferView) and argument.offset is not None
        kind = f" ({_dtype_text(argument.dtype)} buffer)" if is_buffer else ""
        given.append(describe(argument, names) + kind)
    width = max(map(len, wanted))
    return "\n".join(
        f"  {row or '':>2}  {left:<{width}}   {right}{'   <--' if row - 1 == marked else ''}"
        for row, (left, right) in enumerate(zip_longest(wanted, given, fillvalue="(nothing)"))
    )


def _dtype_text(dtype: DType) -> str:
    return f"record<{dtype.itemsize} bytes>" if dtype.names else dtype.name


def _add_argument(block: _Block, argument: Any, parameter: Parameter) -> None:
    wanted = parameter.type
    if wanted.is_pointer:
        block.add_pointer(argument)
        if argument is not None and not _may_point_at(wanted, argument.dtype):
            raise Mismatch(f"is a {_dtype_text(argument.dtype)} buffer, but the {_TAKER} takes {wanted}")
    elif wanted.dtype is not None and wanted.lanes == 1:
        block.data += _number(argument, wanted)
    elif isinstance(argument, Struct | np.generic):
        value = _Block.of(argument)  # On its own: a packed struct may start at any offset.
        if len(value.data) != parameter.nbytes:
            raise Mismatch(f"has {len(value.data)} bytes, but the {_TAKER}'s struct has {parameter.nbytes}")
        block.pointers += tuple(replace(p, position=parameter.offset + p.position) for p in value.pointers)
        block.data += value.data
    else:
        raise Mismatch(f"is passed by value as {wanted}: write struct(int32(a), float32(b), ...)")


@cache
def _may_point_at(wanted: Type, dtype: DType) -> bool:
    if wanted.kind is Kind.STRUCT:
        return dtype.names is None or wanted.itemsize in (0, dtype.itemsize)
    if wanted.kind is not Kind.BOOL and wanted.itemsize == 1:
        return True
    return all(_same_element(wanted, part.dtype) for part in components(np.empty(0, dtype)))


def _same_element(wanted: Type, dtype: DType) -> bool:
    if wanted.kind in _FLOATS:
        return dtype.name == wanted.dtype
    # Kernels that avoid the half types take their bits as shorts.
    return dtype.itemsize == wanted.itemsize and (not is_float(dtype) or dtype.itemsize == 2)


def _number(argument: Any, wanted: Type) -> bytes:
    if isinstance(argument, (np.generic, np.ndarray)) and not argument.ndim:
        argument = argument.item()
    if not isinstance(argument, (int, float, Real)):  # The first two are much quicker to test.
        raise Mismatch(f"is not a number, but the {_TAKER} takes {wanted}")
    if wanted.kind in _FLOATS:
        return np.array(float(argument), wanted.dtype).tobytes()
    try:
        whole = int(argument)  # type: ignore[arg-type]
        if whole == argument and (wanted.kind is not Kind.BOOL or whole in (0, 1)):
            return bytes(whole.to_bytes(wanted.itemsize, "little", signed=wanted.kind is Kind.SIGNED))
    except (OverflowError, ValueError):
        pass
    raise Mismatch(f"is {argument}, which does not fit the {_TAKER}'s {wanted}")


def _is_pointer(value: Any) -> bool:
    return value is None or (isinstance(value, BufferView) and value.ndim > 0)


def _alignment(value: Any) -> int:
    if isinstance(value, Struct):
        return max(map(_alignment, value.members), default=1)
    if _is_pointer(value):
        return 8
    if isinstance(value, np.generic | np.ndarray):
        return int(value.dtype.alignment)
    raise Mismatch(f"is a struct with the untyped member {value!r:.40}: write int32(...) or float32(...)")
