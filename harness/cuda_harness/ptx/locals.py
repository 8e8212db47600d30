"""Giving local variables arrays of their own, in place of a function's one depot."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

from cuda_harness.ptx.dwarf import Local, locals_by_depot
from cuda_harness.ptx.ir import (
    Address,
    Function,
    Immediate,
    Instruction,
    Module,
    Register,
    Symbol,
    Variable,
    leaves,
)
from cuda_harness.ptx.lines import LineTable

_GENERIC_DEPOT = Register("%SP")
_DEPOT_REGISTERS = {_GENERIC_DEPOT, Register("%SPL")}
_MOST_IN_A_FUNCTION = 200
"""Each costs time at every call, and room in the runtime's table of frames."""


def separate_locals(module: Module, text: str, library_dirs: Sequence[str], of_libraries: bool) -> None:
    """`module` was parsed from `text`."""
    declared, lines = locals_by_depot(text), LineTable(text, library_dirs)
    for function in module.functions.values():
        for depot in [variable for variable in function.variables if variable.name in declared]:
            chosen = [each for each in declared[depot.name] if of_libraries or lines.is_user_file(each.file)]
            _separate(function, depot, chosen)


def _separate(function: Function, depot: Variable, declared: list[Local]) -> None:
    uses = [each for each in function.instructions if _uses_the_depot(each)]
    if None in map(_offset_in, uses):
        return
    pointed_at = {_offset_in(each) or 0 for each in uses if each.opcode == "add"}
    separate = _separable(declared, pointed_at)
    rest = replace(depot, is_temporary=len(separate) == len({each.offset for each in declared}))
    starts, pieces = zip(*_pieces(rest, separate), strict=True)
    replacements, used = {}, {}
    for instruction in uses:
        offset = _offset_in(instruction) or 0
        origin, piece = pieces[max(bisect_right(starts, offset) - 1, 0)]
        replacements[id(instruction)] = _rebased(instruction, Symbol(piece.name), offset - origin)
        used[piece.name] = piece
    kept = (each for each in function.body or () if each is not depot and not _sets_a_depot_register(each))
    function.body = [*used.values(), *(replacements.get(id(each), each) for each in kept)]


def _sets_a_depot_register(statement: object) -> bool:
    return isinstance(statement, Instruction) and bool(_DEPOT_REGISTERS.intersection(statement.operands[:1]))


def _uses_the_depot(instruction: Instruction) -> bool:
    named = (leaf for operand in instruction.operands for leaf in leaves(operand))
    return not _DEPOT_REGISTERS.isdisjoint(named) and not _sets_a_depot_register(instruction)


def _offset_in(instruction: Instruction) -> int | None:
    """None where the use is of a kind that nvcc is not known to make."""
    match instruction.opcode, instruction.operands:
        case "add", [_, _, Immediate(int(offset))]:
            return offset
    addresses = (each for each in instruction.operands if isinstance(each, Address))
    return next((each.offset for each in addresses if each.base in _DEPOT_REGISTERS), None)


def _rebased(instruction: Instruction, base: Symbol, offset: int) -> Instruction:
    if instruction.opcode == "add":
        result, depot, _ = instruction.operands
        opcode, *modifiers = ("cvta", "local", "u64") if depot == _GENERIC_DEPOT else ("mov", "u64")
        operands = result, replace(base, offset=offset)
        return replace(instruction, opcode=opcode, modifiers=tuple(modifiers), operands=operands)
    rebased = (
        Address(base, offset) if isinstance(each, Address) and each.base in _DEPOT_REGISTERS else each
        for each in instruction.operands
    )
    return replace(instruction, operands=tuple(rebased))


def _separable(declared: list[Local], pointed_at: set[int]) -> list[Local]:
    """Where two names share a place, the larger stands for both."""
    by_offset = {each.offset: each for each in sorted(declared)}
    starts = [*sorted(pointed_at | by_offset.keys()), inf]
    alone = (
        each
        for each in by_offset.values()
        if starts[bisect_right(starts, each.offset)] >= each.offset + each.nbytes
    )
    return sorted(sorted(alone, key=lambda each: -each.nbytes)[:_MOST_IN_A_FUNCTION])


def _pieces(depot: Variable, separate: list[Local]) -> Iterator[tuple[int, tuple[int, Variable]]]:
    """From each offset in the depot on: the offset of an array's first byte, and that array."""
    end = 0
    for local in [*separate, Local(depot.nbytes, 0, "", 0)]:
        if local.offset > end:
            origin = end - end % depot.align  # What lies between keeps its alignment.
            yield end, (origin, replace(depot, name=f"{depot.name}${end}", count=local.offset - origin))
        if local.nbytes:
            name = f"{depot.name}${local.offset}"
            yield (
                local.offset,
                (
                    local.offset,
                    replace(depot, name=name, count=local.nbytes, source_name=local.name, is_temporary=False),
                ),
            )
        end = local.offset + local.nbytes
