"""Following the pointers that `-G` code keeps in local variables, so that it shows where an access goes."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from cuda_harness.ptx.dataflow import results_of, sources_of
from cuda_harness.ptx.ir import (
    TYPE_BYTES,
    Address,
    Function,
    Immediate,
    Instruction,
    Module,
    Operand,
    Register,
    Statement,
    Symbol,
    Variable,
    leaves,
)


def forward_pointers(module: Module) -> None:
    """Each pointer that moves to a register may show the address of a variable that holds more of them."""
    globals_ = {name for name, each in module.variables.items() if each.space == "global"}
    for function in (each for each in module.functions.values() if each.body):
        _name_the_variables(function, globals_)
        while _move_to_registers(function):
            _name_the_variables(function, globals_)


def _name_the_variables(function: Function, globals_: set[str]) -> None:
    """Where a register always holds one address in a variable, that takes its place, and is not null."""
    variables = globals_ | {each.name for each in function.variables if each.space == "local"}
    writes = Counter(name for each in function.instructions for name in results_of(each))
    known: dict[Operand | None, Symbol] = {}
    body: list[Statement] = []
    for statement in function.body or ():
        match statement:
            case Instruction("mov" | "cvta", _, [Register(name) as result, source], None) if (
                writes[name] == 1
            ):
                if isinstance(source, Symbol) and source.name in variables:
                    known[result] = source
                elif source in known:
                    known[result] = known[source]
            case Instruction("add", _, [Register(name) as result, source, Immediate(int(step))], None):
                if writes[name] == 1 and source in known:
                    known[result] = replace(known[source], offset=known[source].offset + step)
            case Instruction("setp", _, [is_null, source, Immediate(0) as null]) if source in known:
                statement = replace(statement, operands=(is_null, Immediate(1), null))
            case Instruction("ld" | "st", ([_] | ["v2" | "v4", _]), operands):
                statement = replace(statement, operands=tuple(_by_name(each, known) for each in operands))
        body.append(statement)
    function.body = _without_unused(body, {each.name for each in known if isinstance(each, Register)})


def _by_name(operand: Operand, known: dict[Operand | None, Symbol]) -> Operand:
    if isinstance(operand, Address) and (place := known.get(operand.base)):
        return Address(Symbol(place.name), place.offset + operand.offset)
    return operand


def _without_unused(body: list[Statement], addresses: set[str]) -> list[Statement]:
    """An instruction that makes such an address gives way to one that only marks its line as run."""
    uses = Counter(name for each in body if isinstance(each, Instruction) for name in sources_of(each))
    for position, each in reversed(list(enumerate(body))):
        match each:
            case Instruction(_, _, [Register(name) as result, *_]) if name in addresses and not uses[name]:
                uses.subtract(sources_of(each))
                body[position] = Instruction("mov", ("u64",), (result, Immediate(0)), None, each.location)
    return body


class _Slot(NamedTuple):
    variable: str
    offset: int
    nbytes: int


def _move_to_registers(function: Function) -> bool:
    """Each variable that is only loaded and stored by name, in pieces that do not overlap."""
    movable = {each.name: each.nbytes for each in function.variables if each.space == "local"}
    slots: defaultdict[_Slot, list[Instruction]] = defaultdict(list)
    for instruction in function.instructions:
        slot = _slot_of(instruction)
        names = [
            each.name
            for operand in instruction.operands
            for each in leaves(operand)
            if isinstance(each, Symbol)
        ]
        if slot and 0 <= slot.offset <= movable.get(slot.variable, 0) - slot.nbytes:
            slots[slot].append(instruction)
            names.remove(slot.variable)
        for name in names:
            movable.pop(name, None)
    for first, second in pairwise(sorted(slots)):
        if first.variable == second.variable and first.offset + first.nbytes > second.offset:
            movable.pop(first.variable, None)
    moves: dict[int, Instruction] = {}
    for slot in (each for each in slots if each.variable in movable):
        register = Register(f"%slot{len(function.registers)}")
        function.registers[register.name] = f"b{max(8 * slot.nbytes, 16)}"
        moves |= {id(each): _as_a_move(each, register, function) for each in slots[slot]}
    kept = (each for each in function.body or () if not (isinstance(each, Variable) and each.name in movable))
    function.body = [moves.get(id(each), each) for each in kept]
    return bool(moves)


def _slot_of(instruction: Instruction) -> _Slot | None:
    match instruction:
        case Instruction("ld" | "st", ([type_] | ["local", type_]), operands) if TYPE_BYTES[type_] <= 8:
            address = operands[instruction.opcode == "ld"]
            if isinstance(address, Address) and isinstance(address.base, Symbol):
                return _Slot(address.base.name, address.offset, TYPE_BYTES[type_])
    return None


def _as_a_move(instruction: Instruction, slot: Register, function: Function) -> Instruction:
    """`cvt` cuts or extends a wider register just as `st` and `ld` do."""
    type_, value = instruction.modifiers[-1], instruction.operands[instruction.opcode == "st"]
    operands = tuple(slot if isinstance(each, Address) else each for each in instruction.operands)
    if isinstance(value, Register) and TYPE_BYTES[function.registers[value.name]] > TYPE_BYTES[type_]:
        return replace(instruction, opcode="cvt", modifiers=(type_.replace("b", "u"),) * 2, operands=operands)
    return replace(instruction, opcode="mov", modifiers=(function.registers[slot.name],), operands=operands)
