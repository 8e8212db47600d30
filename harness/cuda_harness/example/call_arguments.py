"""The arguments of a `call`: the two kinds that only it has, and their types in C++."""

import ast
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cuda_harness.build.signature import C_NAMES, Kind, Parameter, Type
from cuda_harness.example.arguments import Mismatch, describe
from cuda_harness.example.dtypes import DType
from cuda_harness.example.views import BufferView
from cuda_harness.spec.expression import Expression

_ALIGNMENT = 16
_TYPES = C_NAMES | {"bool": "bool", "int8": "signed char", "complex64": "float2", "complex128": "double2"}
_ANY_POINTER = "__harness::__any_pointer"


class OnHost(NamedTuple):
    view: BufferView


class _CallersStream:
    def __str__(self) -> str:
        return "stream"


STREAM = _CallersStream()


def host(view: Any) -> OnHost:
    if not isinstance(view, BufferView) or view.offset is None:
        raise TypeError("host() takes a buffer, or a view of one such as x[3:]")
    return OnHost(view)


def own_types(arguments: Sequence[Any]) -> tuple[str, ...]:
    """No size changes them, so that one compile serves all."""
    plain = [each.view if isinstance(each, OnHost) else each for each in arguments]
    has_doubles = any(isinstance(each, BufferView) and each.dtype == np.float64 for each in plain)

    def own_type(argument: Any) -> str:
        if argument is STREAM:
            return "cudaStream_t"
        if isinstance(argument, BufferView) and argument.ndim:
            return _pointer_to(argument.dtype)
        if isinstance(argument, np.generic):
            return _TYPES.get(argument.dtype.name, "int")
        numbers = {bool: "bool", int: "int", float: "double" if has_doubles else "float"}
        return numbers.get(type(argument), _ANY_POINTER)

    return tuple(map(own_type, plain))


@cache
def _pointer_to(dtype: DType) -> str:
    return f"{_TYPES[dtype.name]}*" if dtype.name in _TYPES else _ANY_POINTER


@cache
def parameters_of(codes: tuple[int, ...]) -> list[Parameter]:
    """Laid out as build/call.cuh expects them."""
    parameters, offset = [], 0
    for type_ in map(Type.decode, codes):
        nbytes = 8 if type_.is_pointer else type_.itemsize * type_.lanes
        parameters.append(Parameter(type_, offset, nbytes))
        offset += nbytes + -nbytes % _ALIGNMENT
    return parameters


def packable(arguments: Sequence[Any], parameters: Sequence[Parameter]) -> list[Any]:
    """As a kernel's would be. The stream is null until it has been made."""
    for position, (argument, parameter) in enumerate(zip(arguments, parameters, strict=True)):
        wanted = parameter.type
        if not parameter.nbytes:
            problem = "is a class that owns memory: call a function that takes pointers"
            raise Mismatch(f"argument {position + 1} {problem}", position)
        if argument is STREAM and not (wanted.is_pointer and wanted.kind in (Kind.STRUCT, Kind.VOID)):
            raise Mismatch(
                f"argument {position + 1} is the stream, but the function takes {wanted}", position
            )
    return list(map(_packable, arguments, parameters))


def _packable(argument: Any, parameter: Parameter) -> Any:
    is_null = parameter.type.is_pointer and type(argument) is int and not argument
    if argument is STREAM or is_null:
        return None
    return argument.view if isinstance(argument, OnHost) else argument


def described(argument: Any, names: Sequence[str]) -> str:
    return (
        f"host({describe(argument.view, names)})"
        if isinstance(argument, OnHost)
        else describe(argument, names)
    )


def depend_on_data(args: Expression, arguments: Sequence[Any], buffer_names: Sequence[str]) -> bool:
    """Whether host code may learn anything from them but sizes and addresses on the device."""
    trees = args.tree.elts if isinstance(args.tree, ast.Tuple) else []
    if len(trees) != len(arguments):  # One is unpacked.
        return True
    for tree, argument in zip(trees, arguments, strict=True):
        buffers_named = sum(getattr(node, "id", None) in buffer_names for node in ast.walk(tree))
        if buffers_named > (1 if isinstance(argument, BufferView) else 0):
            return True
    return False
