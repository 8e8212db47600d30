"""Noting what the user's code compares and divides by, for the search to aim at."""

import re

from cuda_harness.backends.cpu.translate.arithmetic import number
from cuda_harness.backends.cpu.translate.scope import Scope
from cuda_harness.backends.decisions import DecisionKind
from cuda_harness.ptx.ir import Instruction

_MINIMUM_OR_MAXIMUM = re.compile(r"(?:__nv_|_Z(?:St)?\d)?(?:f|u|ll|ull)?m(?:in|ax)(?![a-z]{3})")
"""The only functions of a library whose decisions are their caller's."""
_NUMBERS = {f"{kind}{bits}" for kind in "su" for bits in (16, 32, 64)} | {"f32", "f64"}


def noted(scope: Scope, instruction: Instruction) -> str:
    """The C to put before the instruction."""
    opcode, type_ = instruction.opcode, instruction.modifiers[-1] if instruction.modifiers else ""
    if type_ not in _NUMBERS or (
        scope.facts.is_library and not _MINIMUM_OR_MAXIMUM.match(scope.function.name)
    ):
        return ""
    is_float = type_[0] == "f"
    if opcode in ("setp", "min", "max"):
        is_exact = not is_float or instruction.modifiers[0].startswith(("eq", "ne"))
        kind = DecisionKind.COMPARISON if is_exact else DecisionKind.ORDER_OF_FLOATS
    elif opcode in ("div", "rem"):
        kind = DecisionKind.DIVISION
    else:
        return ""
    first, second = (number(scope.read(each, type_), type_) for each in instruction.operands[1:3])
    return f"NOTE(STEP(path, {scope.layout.new_number()}), {kind.value}, {first}, {second}); "
