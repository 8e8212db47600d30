"""Where a register's pointer came from, where that can be seen without running the function."""

from collections import defaultdict
from collections.abc import Iterator

from cuda_harness.ptx.ir import Address, Function, Instruction, Operand, Register, Symbol, leaves

Origin = Symbol | Address
"""A variable, or the kernel parameter at that address."""

_WITHOUT_RESULT = {"st", "red", "bra", "brx", "call", "cp", "prefetch", "stmatrix", "nanosleep"}
_POINTER_OPERANDS = {
    "mov": (1,),
    "cvta": (1,),
    "cvt": (1,),
    "add": (1, 2),
    "sub": (1, 2),
    "mad": (3,),
    "selp": (1, 2),
}


def results(instruction: Instruction) -> Iterator[str]:
    """The registers that it may write."""
    first = instruction.operands[0] if instruction.operands else None
    if first and not isinstance(first, Address) and instruction.opcode not in _WITHOUT_RESULT:
        yield from (leaf.name for leaf in leaves(first) if isinstance(leaf, Register))


class Provenance:
    """A register has an origin only if every instruction that writes it derives it from that one."""

    def __init__(self, function: Function) -> None:
        self._parameters = (
            {parameter.name for parameter in function.parameters} if function.is_kernel else set()
        )
        self._writers: defaultdict[str, list[Instruction]] = defaultdict(list)
        for instruction in function.instructions:
            for name in results(instruction):
                self._writers[name].append(instruction)
        self._may_come_from: defaultdict[str, set[Origin]] = defaultdict(set)
        self._spread(function)
        self._origins = {
            name: next(iter(found)) for name, found in self._may_come_from.items() if len(found) == 1
        }
        self._prune()

    def origin(self, base: Operand | None) -> Origin | None:
        if isinstance(base, Symbol):
            return Symbol(base.name)
        return self._origins.get(base.name) if isinstance(base, Register) else None

    def _spread(self, function: Function) -> None:
        arithmetic = [each for each in function.instructions if each.opcode in _POINTER_OPERANDS]
        changed = True
        while changed:
            changed = False
            for instruction in arithmetic:
                found = {origin for operand in _sources(instruction) for origin in self._candidates(operand)}
                if parameter := self._parameter(instruction):
                    found = {parameter}
                for name in results(instruction) if found and not self._is_difference(instruction) else ():
                    changed |= not found <= self._may_come_from[name]
                    self._may_come_from[name] |= found

    def _prune(self) -> None:
        while doubtful := [
            name for name in self._origins if not all(map(self._keeps_origin, self._writers[name]))
        ]:
            for name in doubtful:
                del self._origins[name]

    def _candidates(self, operand: Operand) -> set[Origin]:
        if isinstance(operand, Symbol):
            return {Symbol(operand.name)}
        return self._may_come_from.get(operand.name, set()) if isinstance(operand, Register) else set()

    def _is_difference(self, instruction: Instruction) -> bool:
        return instruction.opcode == "sub" and bool(self._candidates(instruction.operands[2]))

    def _keeps_origin(self, writer: Instruction) -> bool:
        if writer.opcode not in _POINTER_OPERANDS or not isinstance(writer.operands[0], Register):
            return False
        if self._parameter(writer):
            return True
        known = [self.origin(operand) is not None for operand in _sources(writer)]
        if writer.opcode in ("add", "sub"):
            return sum(known) == 1 and not self._is_difference(writer)
        return all(known)

    def _parameter(self, instruction: Instruction) -> Address | None:
        """A 64-bit parameter may be a number. It is a pointer if the compiler converts it like one."""
        source = instruction.operands[1]
        if instruction.name != "cvta.to.global.u64" or not isinstance(source, Register):
            return None
        match self._writers[source.name]:
            case [Instruction("ld", ("param", _), (Register(), Address(Symbol(name)) as address))]:
                return address if name in self._parameters else None
        return None


def _sources(instruction: Instruction) -> list[Operand]:
    return [instruction.operands[position] for position in _POINTER_OPERANDS[instruction.opcode]]
