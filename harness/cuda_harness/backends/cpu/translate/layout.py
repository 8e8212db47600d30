"""The numbers that a module's variables, functions and source lines go by at run time."""

import struct
from collections.abc import Sequence
from itertools import count

from cuda_harness.backends.cpu.abi import (
    DYNAMIC_SHARED,
    FIRST_VARIABLE,
    LAST_SHARED,
    Mode,
    address,
    function_address,
)
from cuda_harness.errors import Unsupported
from cuda_harness.ptx import reachable, referenced_variables
from cuda_harness.ptx.ir import TYPE_BYTES, Immediate, Module, Symbol, SymbolByte, Variable


class Layout:
    """Covers what `entries` can reach, and the variables in `symbols`."""

    def __init__(self, module: Module, entries: Sequence[str], symbols: Sequence[str], mode: Mode) -> None:
        self.mode = mode
        self.new_number = count(1).__next__
        """One that nothing else in the program has."""
        roots = [*entries, *symbols]
        self.module = module
        self.functions = {function.name: function for root in roots for function in reachable(module, root)}
        self.function_numbers = {name: number for number, name in enumerate(self.functions)}

        used = {variable.name: variable for root in roots for variable in referenced_variables(module, root)}
        dynamic = [name for name, variable in used.items() if is_dynamic_shared(variable)]
        sized = (variable for variable in used.values() if variable.name not in dynamic)
        self.variables = sorted(sized, key=lambda variable: variable.space != "shared")
        self.regions = {
            variable.name: number for number, variable in enumerate(self.variables, FIRST_VARIABLE)
        }
        if any(self.regions[v.name] > LAST_SHARED for v in self.variables if v.space == "shared"):
            raise Unsupported(
                f"the CPU back end holds at most {LAST_SHARED - FIRST_VARIABLE + 1} shared arrays"
            )
        self.regions |= dict.fromkeys(dynamic, DYNAMIC_SHARED)

        locations = {each.location for function in self.functions.values() for each in function.instructions}
        self.locations = [None, *sorted(location for location in locations if location)]
        if len(self.locations) > 1 << 16:
            raise Unsupported("the CPU back end tells at most 65535 source lines apart")
        self.sites = {location: site for site, location in enumerate(self.locations)}

        declared = (each.source_name for function in self.functions.values() for each in function.variables)
        self.local_numbers = {name: number for number, name in enumerate(dict.fromkeys(["", *declared]))}

    def address_of(self, symbol: Symbol) -> int | None:
        """Its generic address, or None if it is not of the module."""
        if symbol.name in self.regions:
            return address(self.regions[symbol.name]) + symbol.offset
        if symbol.name in self.function_numbers:
            return function_address(self.function_numbers[symbol.name])
        return None

    def is_shared(self, name: str) -> bool:
        variable = self.module.variables.get(name)
        return variable is not None and variable.space == "shared"

    def dynamic_shared_name(self, entry: str) -> str | None:
        variables = referenced_variables(self.module, entry)
        return next((variable.name for variable in variables if is_dynamic_shared(variable)), None)

    def initial_bytes(self, variable: Variable) -> bytes:
        size = TYPE_BYTES[variable.type]
        values = (self._initial_value(item, variable.type) % 256**size for item in variable.initializer)
        return b"".join(value.to_bytes(size, "little") for value in values).rstrip(b"\0")

    def _initial_value(self, item: Immediate | Symbol | SymbolByte, type_: str) -> int:
        match item:
            case Immediate():
                return literal_bits(item, type_)
            case SymbolByte(symbol, mask):
                return (self._initial_value(symbol, type_) & mask) // (mask // 0xFF)
            case Symbol():
                return self.address_of(item) or 0


def is_dynamic_shared(variable: Variable) -> bool:
    return variable.space == "shared" and variable.linkage == "extern" and not variable.nbytes


def literal_bits(literal: Immediate, type_: str) -> int:
    """A float literal is converted to the type of the operand that it stands for."""
    width = {"f32": 32, "b32": 32, "f64": 64, "b64": 64}.get(type_)
    is_bits = not literal.float_bits and isinstance(literal.value, int) and type_[0] != "f"
    if width is None or is_bits or literal.float_bits == width:
        return int(literal.value)
    value = literal.value
    if literal.float_bits:
        (value,) = struct.unpack(
            _CODES[literal.float_bits], int(value).to_bytes(literal.float_bits // 8, "little")
        )
    return int.from_bytes(struct.pack(_CODES[width], value), "little")


_CODES = {32: "<f", 64: "<d"}
