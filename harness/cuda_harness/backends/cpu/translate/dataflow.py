"""Which registers instructions read and write, and where their values can get to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from cuda_harness.ptx.ir import (
    Address,
    BranchTargets,
    Function,
    Instruction,
    Label,
    Operand,
    Register,
    Symbol,
    leaves,
)

_NO_RESULT = {"bra", "brx", "call", "nanosleep", "bar", "barrier"}
_LEAVING = {"bra", "brx", "ret", "exit", "trap"}


def results_of(instruction: Instruction) -> list[str]:
    has_result = instruction.opcode not in _NO_RESULT or "red" in instruction.modifiers
    if not has_result or not instruction.operands or isinstance(instruction.operands[0], Address):
        return []
    return list(_registers(instruction.operands[:1]))


def sources_of(instruction: Instruction) -> list[str]:
    operands = instruction.operands[1:] if results_of(instruction) else instruction.operands
    return list(_registers((*operands, instruction.guard) if instruction.guard else operands))


def is_copy(instruction: Instruction) -> bool:
    return instruction.opcode == "mov" and all(isinstance(item, Register) for item in instruction.operands)


def closure(start: set[str], edges: Iterable[tuple[list[str], list[str]]]) -> set[str]:
    following: dict[str, list[str]] = defaultdict(list)
    for tails, heads in edges:
        for tail in tails:
            following[tail] += heads
    found, pending = set(start), list(start)
    while pending:
        fresh = set(following[pending.pop()]) - found
        found |= fresh
        pending += fresh
    return found


@dataclass
class _Block:
    needs: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    successors: list[str | int] = field(default_factory=list)


def read_before_written(function: Function) -> set[str]:
    """The registers for which that happens on some path from the function's start."""
    blocks = _blocks(function)
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks.values()):
            for name in block.successors:
                if more := blocks[name].needs - block.writes - block.needs:
                    block.needs |= more
                    changed = True
    return blocks[0].needs & function.registers.keys()


def _blocks(function: Function) -> dict[str | int, _Block]:
    """By label, or by number where there is none. A jump table is a block that leads to all its targets."""
    block = _Block()
    blocks: dict[str | int, _Block] = {0: block}
    for number, statement in enumerate(function.body or (), start=1):
        match statement:
            case BranchTargets(name, labels):
                blocks[name] = _Block(successors=list(labels))
            case Label(name):
                block.successors.append(name)
                block = blocks[name] = _Block()
            case Instruction(opcode, _, operands, guard):
                block.needs |= set(sources_of(statement)) - block.writes
                block.writes.update(() if guard else results_of(statement))
                if opcode in _LEAVING:
                    block.successors += (item.name for item in operands if isinstance(item, Symbol))
                    block.successors += [number] if guard else []
                    block = blocks[number] = _Block()
    return blocks


def _registers(operands: Iterable[Operand]) -> Iterator[str]:
    return (leaf.name for operand in operands for leaf in leaves(operand) if isinstance(leaf, Register))
