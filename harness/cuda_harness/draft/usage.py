"""Guesses about a kernel, from the look of its body and from its PTX."""

import re
from enum import Enum, auto

from cuda_harness.ptx.dataflow import Provenance
from cuda_harness.ptx.ir import Address, Function, Register, Symbol


class Use(Enum):
    """What a kernel does through a pointer."""

    READS = auto()
    WRITES = auto()
    UPDATES = auto()
    ACCUMULATES = auto()


_OPCODES = {"ld": Use.READS, "ldu": Use.READS, "cp": Use.READS, "st": Use.WRITES} | dict.fromkeys(
    ("atom", "red"), Use.ACCUMULATES
)


def is_planar(body: str) -> bool:
    return bool(re.search(r"\bthreadIdx\s*\.\s*y\b", body))


def has_rows_of_blocks(body: str) -> bool:
    return bool(re.search(r"\bblockIdx\s*\.\s*y\b", body))


def has_one_block(body: str) -> bool:
    return "threadIdx" in body and not re.search(r"blockIdx|this_grid", body)


def has_dynamic_shared(body: str) -> bool:
    return bool(re.search(r"\bextern\s+(?:\w+\s+)*__shared__|__shared__\s+extern", body))


def usual_block(body: str) -> int:
    """Its extent along x. A shared array often has an element for each thread."""
    array = re.search(r"__shared__[^;\[]*\[[\s(]*(\d+)[\s)]*\]\s*(?:\[[\s(]*(\d*))?", body)
    length, row = (int(array[1]), array[2]) if array else (0, None)
    if is_planar(body):
        return length if row == str(length) and length <= 32 else 16
    return length if row is None and length in range(64, 1025, 32) else 256


def in_row_major_order(sizes: list[str]) -> list[str]:
    return sorted(sizes, key=lambda name: bool(re.search(r"(?i:width|col|^w$|^nx$)|[a-z]W$", name)))


def uses_of_parameters(kernel: Function) -> list[set[Use]]:
    """From optimised PTX, where no macro, helper or derived pointer hides them."""
    provenance, uses = Provenance(kernel), {each.name: set[Use]() for each in kernel.parameters}
    for instruction in kernel.instructions:
        for operand in instruction.operands if instruction.opcode in _OPCODES else ():
            if isinstance(operand, Address) and isinstance(operand.base, Register):
                for origin in provenance.possible_origins(operand.base.name):
                    if isinstance(origin, Address) and isinstance(origin.base, Symbol):
                        uses[origin.base.name].add(_OPCODES[instruction.opcode])
    return list(uses.values())


def overall(uses: set[Use]) -> Use:
    """A pointer that is not const, and goes where it cannot be followed, is taken for an output."""
    if Use.ACCUMULATES in uses:
        return Use.ACCUMULATES
    return Use.UPDATES if len(uses) > 1 else next(iter(uses), Use.WRITES)
