"""Putting small functions where they are called, as `-G` leaves even `std::forward` a call."""

from collections.abc import Iterator
from dataclasses import replace

from cuda_harness.ptx.ir import (
    Address,
    BranchTargets,
    Function,
    Group,
    Instruction,
    Label,
    Module,
    Operand,
    Register,
    Statement,
    Symbol,
    Variable,
)

_MOST_STATEMENTS = 200


def inline_small_functions(module: Module) -> None:
    """From the leaves up. Arguments and results become local variables."""
    has_changed = True
    while has_changed:
        small = {name: each for name, each in module.functions.items() if _is_a_small_leaf(each)}
        has_changed = False
        for function in module.functions.values():
            has_changed |= _inline(function, small)


def _is_a_small_leaf(function: Function) -> bool:
    if function.is_kernel or function.body is None or len(function.body) > _MOST_STATEMENTS:
        return False
    addressed = {Symbol(each.name) for each in (*function.parameters, *function.results)}
    return not any(isinstance(each, BranchTargets) for each in function.body) and not any(
        each.opcode in ("call", "alloca") or addressed.intersection(each.operands)
        for each in function.instructions
    )


def _inline(caller: Function, small: dict[str, Function]) -> bool:
    body, passed, has_changed = list[Statement](), set[str](), False
    for statement in caller.body or ():
        match statement:
            case Instruction("call", _, operands, None) if callee := _callee(operands, small):
                groups = (each.items for each in operands if isinstance(each, Group))
                names = [each.name for group in groups for each in group if isinstance(each, Symbol)]
                if len(names) == len(callee.results) + len(callee.parameters):
                    body += _copy(callee, names, caller, statement)
                    passed.update(names)
                    has_changed = True
                    continue
        body.append(statement)
    if has_changed:
        caller.body = [_as_local(each, passed) for each in body]
    return has_changed


def _callee(operands: tuple[Operand, ...], small: dict[str, Function]) -> Function | None:
    return next((small.get(each.name) for each in operands if isinstance(each, Symbol)), None)


def _copy(callee: Function, passed: list[str], caller: Function, call: Instruction) -> Iterator[Statement]:
    """`passed` are the caller's names for the results and the parameters."""
    suffix = f"$i{len(caller.registers)}"
    end = Label("$L__returned" + suffix)
    own = (each.name for each in callee.body or () if isinstance(each, Label | Variable))
    names = {name: name + suffix for name in (*own, *callee.registers)}
    names |= zip((each.name for each in (*callee.results, *callee.parameters)), passed, strict=True)
    caller.registers |= {names[name]: type_ for name, type_ in callee.registers.items()}
    caller.registers["%inlined" + suffix] = "pred"  # So that no two copies get one suffix.

    for statement in callee.body or ():
        match statement:
            case Instruction(opcode, modifiers, operands, guard, location):
                operands = tuple(_renamed(each, names) for each in operands)
                if opcode == "ret":
                    opcode, modifiers, operands = "bra", (), (Symbol(end.name),)
                guard = guard and replace(guard, name=names[guard.name])
                yield Instruction(opcode, modifiers, operands, guard, location or call.location)
            case Label(name) | Variable(name):
                yield replace(statement, name=names[name])
            case _:
                yield statement
    yield end


def _renamed(operand: Operand, names: dict[str, str]) -> Operand:
    match operand:
        case Register(name) | Symbol(name) if name in names:
            return replace(operand, name=names[name])
        case Address(Register(name) | Symbol(name) as base) if name in names:
            return replace(operand, base=replace(base, name=names[name]))
        case Group(opener, items):
            return Group(opener, tuple(_renamed(each, names) for each in items))
    return operand


def _as_local(statement: Statement, names: set[str]) -> Statement:
    match statement:
        case Variable(name) if name in names:
            return replace(statement, space="local")
        case Instruction("ld" | "st", modifiers, operands) if any(
            isinstance(each, Address) and isinstance(each.base, Symbol) and each.base.name in names
            for each in operands
        ):
            return replace(statement, modifiers=("local", *modifiers[1:]))
    return statement
