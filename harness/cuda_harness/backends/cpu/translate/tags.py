"""The C for a register's tag, and for what arithmetic makes of it."""

from collections.abc import Iterable

from cuda_harness.backends.cpu.translate.scope import Scope
from cuda_harness.ptx.dataflow import sources_of
from cuda_harness.ptx.ir import Group, Instruction, Operand, Register

INTEGERS = {f"{kind}{bits}" for kind in "bsu" for bits in (32, 64)}
_OPERATIONS = {
    "add": "ADD",
    "sub": "SUB",
    "mul.lo": "MUL",
    "mul.wide": "MUL",
    "shl": "SHL",
    "shr": "SHR",
    "div": "DIV",
    "and": "AND",
    "or": "OR",
    "min": "MINIMUM",
    "max": "MAXIMUM",
}
"""Any other, such as a remainder or an exclusive or, is content with the low bits."""
_WITH_A_SIGN = {"mul.wide", "shr", "div", "min", "max"}
_COMPARISONS = {
    **dict.fromkeys(("lt", "lo", "ge", "hs"), "LESS"),
    **dict.fromkeys(("le", "ls", "gt", "hi"), "LESS_OR_EQUAL"),
    **dict.fromkeys(("eq", "ne"), "EQUAL"),
}
"""Only a change of the outcome matters, so each stands for its opposite too."""


def name(scope: Scope, register: str) -> str:
    return scope.name(register) + "tag"


def of(scope: Scope, operand: Operand | None) -> str:
    is_declared = isinstance(operand, Register) and operand.name in scope.function.registers
    return name(scope, operand.name) if is_declared and isinstance(operand, Register) else "0"


def assign(scope: Scope, operand: Operand, tag: str) -> str:
    target = of(scope, operand)
    return "" if target == "0" else f"{target} = {tag};"


def absence(scope: Scope, registers: Iterable[str]) -> str:
    return f"({' | '.join(of(scope, Register(each)) for each in registers) or 0}) & ABSENT"


def culprit(scope: Scope, instruction: Instruction) -> str:
    return f"CULPRIT({scope.layout.new_number() % (1 << 16)}, {scope.site(instruction)})"


def form(operation: str, is_unsigned: bool, wide_sources: bool, wide_result: bool) -> str:
    flags = "IS_UNSIGNED" * is_unsigned, "WIDE_SOURCES" * wide_sources, "WIDE_RESULT" * wide_result
    return " | ".join(filter(None, (operation, *flags)))


def arithmetic(scope: Scope, instruction: Instruction) -> tuple[str, str]:
    """Statements for before the instruction, which may overwrite a source, and then its results' tag."""
    target, *sources = instruction.operands
    *words, type_ = instruction.opcode, *instruction.modifiers
    operation, is_wide, is_unsigned = ".".join(words), type_.endswith("64"), type_[0] != "s"
    absent = f"tag = {absence(scope, sources_of(instruction))};"
    if words == ["mov"] and Group in (type(target), type(sources[0])):
        # A wide value is taken apart to be shuffled. Its tag counts only for bits that are as they were.
        low = sources[0].items[0] if isinstance(sources[0], Group) else sources[0]
        return f"{absent} tag |= {of(scope, low)};", "tag"
    if type_ not in INTEGERS or not isinstance(target, Register):
        return absent, "tag"

    def kept(*operands: Operand) -> str:
        return " ".join(
            f"u64 source{at} = {scope.read(each, type_)}; Tag tag{at} = {of(scope, each)};"
            for at, each in enumerate(operands)
        )

    def traced(shape: str, result: str, operands: str) -> str:
        return f"ptx_trace({shape}, {result}, {operands}, {culprit(scope, instruction)})"

    result, both = scope.read(target, type_), "source0, tag0, source1, tag1"
    match words:
        case ["mov"] | ["cvta", *_] if isinstance(sources[0], Register):
            return "", of(scope, sources[0])
        case ["selp"]:
            first, second, choice = (of(scope, each) for each in sources)
            return f"tag = ({scope.read(sources[2], 'pred')} ? {first} : {second}) | {choice};", "tag"
        case ["setp", relation, *_] if relation in _COMPARISONS:
            shape = form(_COMPARISONS[relation], is_unsigned, is_wide, False)
            check = f"ptx_trace_comparison({shape}, {both}, {culprit(scope, instruction)});"
            return f"{kept(*sources[:2])} if ((tag0 | tag1) > ABSENT) {check} {absent}", "tag"
        case ["cvt", to] if to in INTEGERS:
            return _conversion(scope, instruction, sources[0], kept(sources[0]))
        case ["mad", "lo" | "wide" as width]:
            widens = width == "wide"
            cast = "" if is_wide else "(u64)(u32)" if is_unsigned and widens else "(s64)(s32)"
            product = f"u{64 if is_wide or widens else 32} product = {cast}source0 * {cast}source1;"
            shape = form("MUL", is_unsigned and widens, is_wide, is_wide or widens)
            before = f"{kept(*sources)} {product} tag = {traced(shape, 'product', both)};"
            shape = form("ADD", False, is_wide or widens, is_wide or widens)
            return before, traced(shape, result, "product, tag, source2, tag2")
        case _ if operation in _OPERATIONS:
            is_unsigned &= operation in _WITH_A_SIGN
            shape = form(_OPERATIONS[operation], is_unsigned, is_wide, is_wide or operation == "mul.wide")
            return kept(*sources), traced(shape, result, both)
    return absent, "tag"


def _conversion(scope: Scope, instruction: Instruction, source: Operand, kept: str) -> tuple[str, str]:
    """A 32-bit source may lie in a wider register, so that the instruction narrows before it widens."""
    to, from_ = instruction.modifiers
    is_wide = from_.endswith("64")
    if (
        not is_wide
        and isinstance(source, Register)
        and scope.function.registers.get(source.name, "").endswith("64")
    ):
        narrowing = form("CONVERT", False, True, False)
        operands = f"(u32)source0, source0, tag0, 0, 0, {culprit(scope, instruction)}"
        kept += f" tag0 = ptx_trace({narrowing}, {operands});"
    shape = form("CONVERT", from_[0] != "s" and not is_wide, is_wide, to.endswith("64"))
    result = scope.read(instruction.operands[0], to)
    return kept, f"ptx_trace({shape}, {result}, source0, tag0, 0, 0, {culprit(scope, instruction)})"
