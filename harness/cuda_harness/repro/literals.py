"""Numbers, arrays and text, written as C++."""

import json
import textwrap
from pathlib import Path

import numpy as np

from cuda_harness.example.dtypes import Array, DType

_MOST_INLINE = 1 << 16
"""nvcc is slow on long initialisers, so an array with more numbers than this gets a file of its own."""


class Tables:
    """The arrays that a program needs."""

    def __init__(self, output: Path) -> None:
        self.definitions: list[str] = []
        self.files: dict[Path, Array] = {}
        self._output = output
        self._names: set[str] = set()

    def bytes_of(self, array: Array, name: str) -> str:
        """An expression of type `repro::Bytes`, in the array's order in memory."""
        flat = array.ravel(order="K")
        raw = flat.view(np.uint8)
        if not raw.any() or (raw.size > 8 and (raw == raw[0]).all()):
            return f"repro::Bytes({raw.size}, {raw[0] if raw.size else 0})"
        numbers = _writable(flat)
        if numbers.size <= 8:
            return f"repro::bytes<{c_type(numbers.dtype)}>({{{', '.join(map(_digits, numbers))}}})"
        name = self._unused(name)
        if numbers.size > _MOST_INLINE:
            path = self._output.with_suffix(f".{name}.bin")
            self.files[path] = raw
            return f"repro::file({string(path.name)}, {raw.size})"
        body = textwrap.indent(textwrap.fill(", ".join(map(_digits, numbers)), 106), "    ")
        self.definitions.append(f"static const {c_type(numbers.dtype)} repro_{name}[] = {{\n{body}}};")
        return f"repro::bytes(repro_{name})"

    def _unused(self, name: str) -> str:
        candidates = (f"{name}_{number}" if number else name for number in range(len(self._names) + 1))
        free = next(candidate for candidate in candidates if candidate not in self._names)
        self._names.add(free)
        return free


def c_type(dtype: DType) -> str:
    return {"float32": "float", "float64": "double"}.get(dtype.name, f"{dtype.name}_t")


def scalar(value: np.generic) -> str:
    """An expression with exactly the bytes of `value`, and its alignment."""
    numbers = _writable(np.array([value]))
    if numbers.size > 1:
        bytes_ = ", ".join(map(str, value.tobytes()))
        return f"repro::Argument(repro::Bytes{{{bytes_}}}, {value.dtype.alignment})"
    digits = _digits(numbers[0])
    if numbers.dtype != value.dtype:
        return f"{c_type(numbers.dtype)}({digits}) /* {value} */"
    has_its_type = numbers.dtype.kind == "f" or (numbers.dtype == np.int32 and numbers[0] != -(2**31))
    return digits if has_its_type else f"{c_type(numbers.dtype)}({digits})"


def string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def comment(text: str) -> str:
    # A backslash at the end would pull the next line into the comment.
    return "\n".join(f"// {line}".rstrip("\\ \t") for line in text.splitlines())


def _writable(flat: Array) -> Array:
    """The same bytes, in a dtype whose values C++ can spell."""
    if flat.dtype.kind in "iu" or (flat.dtype.name in ("float32", "float64") and np.isfinite(flat).all()):
        return flat
    is_one_word = flat.dtype.names is None and flat.dtype.kind != "c" and flat.itemsize <= 8
    return flat.view(f"u{flat.itemsize}" if is_one_word else np.uint8)


def _digits(number: np.generic) -> str:
    if number.dtype == np.int64 and number == -(2**63):
        return "INT64_MIN"
    return str(number) + {"float32": "f", "uint64": "u"}.get(number.dtype.name, "")
