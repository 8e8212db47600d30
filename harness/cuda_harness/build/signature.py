"""C++ types, as `signature.cuh` describes them."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Self

from msgspec import Struct


class Kind(IntEnum):
    VOID = 1
    BOOL = 2
    SIGNED = 3
    UNSIGNED = 4
    FLOAT = 5
    BFLOAT = 6
    STRUCT = 7


_DTYPE_STEMS = {Kind.SIGNED: "int", Kind.UNSIGNED: "uint", Kind.FLOAT: "float", Kind.BFLOAT: "bfloat"}
C_NAMES = {
    "int8": "char",
    "int16": "short",
    "int32": "int",
    "int64": "long",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned int",
    "uint64": "unsigned long",
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float32": "float",
    "float64": "double",
}


class Type(Struct, frozen=True, dict=True):
    """For a pointer, all fields but `is_pointer` describe what it points to."""

    kind: Kind
    itemsize: int
    """Of one lane. 0 for an incomplete struct."""
    lanes: int
    is_pointer: bool
    is_const: bool
    is_disguised: bool = False
    """The number is really an enum, or the pointer a reference."""

    @classmethod
    def decode(cls, code: int) -> Self:
        return cls(
            Kind(code & 0xFF), code >> 32, code >> 8 & 0xFF, *(bool(code >> bit & 1) for bit in (16, 17, 18))
        )

    @cached_property
    def dtype(self) -> str | None:
        """NumPy's name for one lane. None for `void` and structs."""
        if self.kind in _DTYPE_STEMS:
            return f"{_DTYPE_STEMS[self.kind]}{8 * self.itemsize}"
        return "bool" if self.kind is Kind.BOOL else None

    def __str__(self) -> str:
        if self.kind is Kind.STRUCT:
            name = f"struct<{self.itemsize} bytes>"
        else:
            name = C_NAMES.get(self.dtype or "", self.kind.name.lower())
        if self.lanes > 1:
            name = name.replace("unsigned ", "u") + str(self.lanes)
        return "const " * self.is_const + name + "*" * self.is_pointer


@dataclass(frozen=True)
class Parameter:
    type: Type
    offset: int
    nbytes: int
