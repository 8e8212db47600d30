"""A `Module` back to text that ptxas accepts, without debug information."""

from collections.abc import Iterable, Iterator

from cuda_harness.ptx.ir import (
    Address,
    BranchTargets,
    Function,
    Group,
    Immediate,
    Instruction,
    Label,
    Module,
    Operand,
    Register,
    Statement,
    Symbol,
    SymbolByte,
    Variable,
    Verbatim,
)


def render(module: Module) -> str:
    functions = module.functions.values()
    lines = [f".version {module.version}", f".target {module.target}", ".address_size 64"]
    lines += map(_declaration, functions)
    lines += (_variable(variable) + ";" for variable in module.variables.values())
    for function in functions:
        if function.body is not None:
            lines += _definition(function, function.body)
    return "\n".join(lines) + "\n"


def render_operand(operand: Operand | SymbolByte) -> str:
    match operand:
        case Register(name, negated):
            return "!" * negated + name
        case Immediate(value, float_bits):
            return {0: "{!r}", 32: "0f{:08X}", 64: "0d{:016X}"}[float_bits].format(value)
        case Symbol(name, offset, generic):
            return (f"generic({name})" if generic else name) + (f"+{offset}" if offset else "")
        case SymbolByte(symbol, mask):
            return f"0x{mask:X}({render_operand(symbol)})"
        case Address(base, offset):
            return f"[{render_operand(base)}+{offset}]" if base else f"[{offset}]"
        case Group("|", items):
            return "|".join(map(render_operand, items))
        case Group(opener, items):
            return opener + _listed(items) + {"{": "}", "(": ")", "[": "]"}[opener]


def _listed(operands: Iterable[Operand | SymbolByte]) -> str:
    return ", ".join(map(render_operand, operands))


def _header(function: Function) -> str:
    words = [f".{function.linkage}" if function.linkage else "", ".entry" if function.is_kernel else ".func"]
    if function.results:
        words.append(f"({', '.join(map(_variable, function.results))})")
    words.append(f"{function.name}({', '.join(map(_variable, function.parameters))})")
    return " ".join(filter(None, words))


def _declaration(function: Function) -> str:
    return f"{_header(function)} {'' if function.is_kernel else function.directives};"


def _definition(function: Function, body: list[Statement]) -> Iterator[str]:
    yield f"{_header(function)} {function.directives} {{"
    yield from (f".reg .{type_} {name};" for name, type_ in function.registers.items())
    yield from map(_statement, body)
    yield "}"


def _variable(variable: Variable) -> str:
    linkage = f".{variable.linkage} " if variable.linkage else ""
    text = f"{linkage}.{variable.space} .align {variable.align} .{variable.type} {variable.name}"
    if variable.count is None:
        return f"{text} = {_listed(variable.initializer)}" if variable.initializer else text
    text += f"[{variable.count or ''}]"
    return f"{text} = {{{_listed(variable.initializer)}}}" if variable.initializer else text


def _statement(statement: Statement) -> str:
    match statement:
        case Instruction(operands=operands, guard=guard):
            prefix = f"@{render_operand(guard)} " if guard else ""
            return f"{prefix}{statement.name} {_listed(operands)};"
        case Label(name):
            return f"{name}:"
        case BranchTargets(name, labels):
            return f"{name}: .branchtargets {', '.join(labels)};"
        case Variable():
            return _variable(statement) + ";"
        case Verbatim(text):
            return text
