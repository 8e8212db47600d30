"""PTX text, as nvcc and inline asm write it, to a `Module`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from math import prod

from cuda_harness.errors import Unsupported
from cuda_harness.findings import Location
from cuda_harness.ptx.ir import (
    TYPE_BYTES,
    BranchTargets,
    Function,
    Instruction,
    Label,
    Module,
    Register,
    Statement,
    Symbol,
    Variable,
    Verbatim,
)
from cuda_harness.ptx.lines import LineTable
from cuda_harness.ptx.operands import NAME, Resolver, parse_initializer, parse_operand, split_list

_COMMENT_OR_SECTION = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?\*/|\.section\b[^}]*\}', re.S)
_LINKAGE = r"(?:\.(?P<linkage>visible|extern|weak|common)\s+)?"
_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<line>\.(?:loc|file|version|target|address_size)\s[^\n]*)
    | (?P<header>{_LINKAGE}\.(?P<kind>entry|func)\b\s*(?:\((?P<results>[^)]*)\))?\s*(?P<name>{NAME})\s*
        (?:\((?P<parameters>[^)]*)\))?(?P<directives>[^;{{]*)(?P<opens>[;{{]))
    | (?P<brace>[{{}}])
    | (?P<label>{NAME})\s*:(?!:)(?!\s*\.(?:callprototype|branchtargets|calltargets))
    | (?P<statement>[^;]*);
    )""",
    re.X,
)
_VARIABLE = re.compile(
    rf"""{_LINKAGE}\.(?P<space>global|const|shared|local|param)\b
    (?P<attributes>(?:\s*\.attribute\s*\([^)]*\)|\s*\.align\s+\d+|\s*\.[\w:]+)*)
    \s+(?P<name>{NAME})\s*(?P<lengths>(?:\[\d*\]\s*)*)(?:=(?P<initializer>.*))?""",
    re.X | re.S,
)
_REGISTERS = re.compile(r"\.reg\s*\.(\w+)\s*([^.]*)")
_TABLE = re.compile(rf"({NAME})\s*:\s*\.(callprototype|branchtargets|calltargets)(.*)", re.S)
_INSTRUCTION = re.compile(rf"(?:@\s*(!?)\s*({NAME})\s+)?([a-z][\w:.]*)\s*(.*)", re.S)
_NUMBERED = re.compile(r"(.*?)(\d+)")


def parse(text: str, library_dirs: Sequence[str] = ()) -> Module:
    """Lines of files under `library_dirs` are charged to the user's line that led to them."""
    text = _COMMENT_OR_SECTION.sub(lambda match: match[1] or "", text)
    lines = LineTable(text, library_dirs)
    module = Module(version="", target="")
    tokens = _TOKEN.finditer(text)
    for token in tokens:
        if token["header"]:
            function = _parse_header(token)
            if token["opens"] == "{":
                _BodyParser(module, function, lines).parse(tokens)
            if function.body is not None or function.name not in module.functions:
                module.functions[function.name] = function
        elif token["line"]:
            directive, value = token["line"].split(maxsplit=1)
            if directive == ".version":
                module.version = value.strip()
            elif directive == ".target":
                module.target = value.split(",")[0].strip()
        elif token["statement"] and not token["statement"].startswith(".pragma"):
            variable = _parse_variable(token["statement"])
            module.variables[variable.name] = variable
    return module


def _parse_header(token: re.Match[str]) -> Function:
    return Function(
        name=token["name"],
        is_kernel=token["kind"] == "entry",
        parameters=[_parse_variable(item) for item in split_list(token["parameters"] or "")],
        results=[_parse_variable(item) for item in split_list(token["results"] or "")],
        linkage=token["linkage"] or "",
        directives=" ".join(token["directives"].split()),
    )


def _parse_variable(text: str) -> Variable:
    match = _VARIABLE.fullmatch(text.strip())
    # What follows `.ptr` describes the target of a kernel's pointer, not the parameter.
    attributes = re.findall(r"\w+", match["attributes"].partition(".ptr")[0]) if match else []
    types = [word for word in attributes if word in TYPE_BYTES]
    if not match or not types or {"v2", "v4"} & set(attributes):
        raise Unsupported(f"cannot read the PTX declaration {text.strip()[:80]!r}")
    align = int(attributes[attributes.index("align") + 1]) if "align" in attributes else TYPE_BYTES[types[0]]
    initializer = parse_initializer(match["initializer"] or "")
    lengths = [int(length or len(initializer)) for length in re.findall(r"\[(\d*)\]", match["lengths"])]
    elements = prod(lengths) if lengths else None
    return Variable(
        match["name"], match["space"], types[0], align, elements, initializer, match["linkage"] or ""
    )


@dataclass
class _Scope:
    parent: "_Scope | None"
    suffix: str
    registers: dict[str, str] = field(default_factory=dict)
    register_ranges: dict[str, tuple[str, int]] = field(default_factory=dict)
    symbols: dict[str, str] = field(default_factory=dict)

    def register_type(self, name: str) -> str | None:
        if name in self.registers:
            return self.registers[name]
        if (match := _NUMBERED.fullmatch(name)) and match[1] in self.register_ranges:
            type_, length = self.register_ranges[match[1]]
            return type_ if int(match[2]) < length else None
        return None

    def declare(self, name: str) -> str:
        return self.symbols.setdefault(name, name + self.suffix)


@dataclass
class _Pending:
    """A statement that waits for the function's end, as it may name a label further down."""

    text: str
    scope: _Scope
    location: Location | None


class _BodyParser:
    def __init__(self, module: Module, function: Function, lines: LineTable) -> None:
        self._module = module
        self._function = function
        self._lines = lines

    def parse(self, tokens: Iterator[re.Match[str]]) -> None:
        self._lines.enter_function()
        statements = list(self._scan(tokens))
        self._function.body = [self._finish(s) if isinstance(s, _Pending) else s for s in statements]

    def _scan(self, tokens: Iterator[re.Match[str]]) -> Iterator[Statement | _Pending]:
        scope, numbers = _Scope(None, ""), count(1)
        for token in tokens:
            if token["line"]:
                self._lines.advance(token["line"])
            elif token["label"]:
                yield Label(scope.declare(token["label"]))
            elif token["brace"] == "{":
                scope = _Scope(scope, f"$s{next(numbers)}")
                yield Verbatim("{")
            elif token["brace"]:
                if scope.parent is None:
                    return
                scope = scope.parent
                yield Verbatim("}")
            elif token["statement"]:
                try:
                    yield from self._scan_statement(token["statement"].strip(), scope)
                except Unsupported:
                    yield _unreadable(token["statement"], self._lines.current)

    def _scan_statement(self, text: str, scope: _Scope) -> Iterator[Statement | _Pending]:
        if text.startswith(".reg"):
            _declare_registers(text, scope)
        elif text.startswith(".pragma"):
            yield Verbatim(text + ";")
        elif text.startswith("."):
            yield from self._declare_variable(_parse_variable(text), scope)
        else:
            if table := _TABLE.match(text):
                scope.declare(table[1])
            yield _Pending(text, scope, self._lines.current)

    def _declare_variable(self, variable: Variable, scope: _Scope) -> Iterator[Variable]:
        if variable.space in ("local", "param"):
            yield replace(variable, name=scope.declare(variable.name))
            return
        name = variable.name
        if name in self._module.variables:
            name += f"$v{len(self._module.variables)}"
        scope.symbols[variable.name] = name
        self._module.variables[name] = replace(variable, name=name)

    def _finish(self, pending: _Pending) -> Statement:
        def resolve(name: str) -> Register | Symbol:
            return self._resolve(name, pending.scope)

        if table := _TABLE.match(pending.text):
            name = resolve(table[1]).name
            if table[2] == "branchtargets":
                return BranchTargets(name, tuple(resolve(label).name for label in split_list(table[3])))
            return Verbatim(f"{name}: .{table[2]}{table[3]};")
        try:
            return _parse_instruction(pending.text, resolve, pending.location)
        except Unsupported:
            return _unreadable(pending.text, pending.location)

    def _resolve(self, name: str, innermost: _Scope) -> Register | Symbol:
        scope: _Scope | None = innermost
        while scope:
            if name in scope.symbols:
                return Symbol(scope.symbols[name])
            if type_ := scope.register_type(name):
                self._function.registers[name + scope.suffix] = type_
                return Register(name + scope.suffix)
            scope = scope.parent
        return Register(name) if name[0] == "%" or name == "_" else Symbol(name)


def _parse_instruction(text: str, resolve: Resolver, location: Location | None) -> Instruction:
    if not (match := _INSTRUCTION.fullmatch(text)):
        raise Unsupported(f"cannot read the PTX statement {text!r}")
    negated, predicate, name, operands = match.groups()
    opcode, *modifiers = name.split(".")
    return Instruction(
        opcode,
        tuple(modifiers),
        tuple(parse_operand(operand, resolve) for operand in split_list(operands)),
        Register(resolve(predicate).name, bool(negated)) if predicate else None,
        location,
    )


def _unreadable(text: str, location: Location | None) -> Instruction:
    """Odd inline asm becomes an opcode that no back end knows, and the rest of the module stays usable."""
    return Instruction(f"`{' '.join(text.split())}`", (), (), location=location)


def _declare_registers(text: str, scope: _Scope) -> None:
    if not (match := _REGISTERS.fullmatch(text)):
        raise Unsupported(f"cannot read the PTX declaration {text!r}")
    for item in split_list(match[2]):
        name, _, length = item.partition("<")
        if length:
            scope.register_ranges[name.strip()] = (match[1], int(length.rstrip("> ")))
        else:
            scope.registers[name] = match[1]
