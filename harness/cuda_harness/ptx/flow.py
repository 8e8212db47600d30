"""The shape of a function's body: its loops, and where it comes to another line of the source."""

from pathlib import Path

from cuda_harness.findings import Location
from cuda_harness.ptx.ir import Function, Instruction, Label, Module, Symbol

_OUR_OWN = str(Path(__file__).parents[1])


def loops(function: Function) -> dict[str, range]:
    """By label, the positions in the body from there to the last jump back to it."""
    labels: dict[str, int] = {}
    found: dict[str, range] = {}
    for position, statement in enumerate(function.body or ()):
        match statement:
            case Label(name):
                labels[name] = position
            case Instruction("bra", _, [Symbol(name)]) if name in labels:
                found[name] = range(labels[name], position)
    return found


def line_starts(function: Function) -> dict[int, Location]:
    """By position. Code that only keeps the line before it, as where two branches join, starts none."""
    starts, last = {}, None
    for position, statement in enumerate(function.body or ()):
        if isinstance(statement, Instruction) and statement.location not in (None, last):
            assert statement.location
            starts[position] = last = statement.location
    return starts


def source_lines(module: Module) -> list[Location]:
    """All that have code, whether or not a launch can reach it."""
    lines = {line for function in module.functions.values() for line in line_starts(function).values()}
    files = set(filter(is_users_file, {line.file for line in lines}))
    return sorted(line for line in lines if line.file in files)


def is_users_file(file: str) -> bool:
    """Of those that are no library's. The others are ours, or made up by a `#line`."""
    return not file.startswith(_OUR_OWN) and Path(file).is_absolute() and Path(file).is_file()
