"""The runtime's structures. Their layout changes between toolkits, so it is read from the headers."""

import ctypes
import re
from functools import cache
from pathlib import Path
from typing import Any

from cuda_harness.build.lexing import COMMENT_OR_STRING

_TYPES: dict[str, Any] = {
    "char": ctypes.c_char,
    "int": ctypes.c_int,
    "long": ctypes.c_long,
    "size_t": ctypes.c_size_t,
    "*": ctypes.c_size_t,
    "cudaUUID_t": ctypes.c_char * 16,
}
_FIELD = re.compile(r"(\w+\b|\*)\s*(\w+)\s*(?:\[(\d+)\])?\s*;")
_ENUM = re.compile(r"\benum\s+(?:__device_builtin__\s+)?(\w+)")


@cache
def structure(name: str, include_dir: str) -> type[ctypes.Structure]:
    header = Path(include_dir, "driver_types.h").read_text("utf-8", errors="replace")
    body = re.search(
        rf"struct\s+\w*\s+{name}\s*{{(.*?)}}", re.sub(COMMENT_OR_STRING, "", header, flags=re.S), re.S
    )
    assert body, name
    types = dict.fromkeys(_ENUM.findall(header), ctypes.c_int) | _TYPES
    fields = [
        (field, types[type_] * int(length) if length else types[type_])
        for type_, field, length in _FIELD.findall(body[1])
    ]
    return type(name, (ctypes.Structure,), {"_fields_": fields})
