"""Reading an address as `-G` code builds it: a start, with one scaled index added after another."""

from collections import defaultdict

from cuda_harness.ptx.dataflow import results_of
from cuda_harness.ptx.ir import Address, Function, Immediate, Instruction, Operand, Register, Symbol

SMALL_INDEX = 1 << 18
"""Any in shared memory is below this."""
_LARGEST_SCALE = 1 << 12
_MOST_INDICES = 3
"""So many small indices at that scale add up to less than 2**32."""


class Sums:
    """Only through registers that one instruction writes."""

    def __init__(self, function: Function) -> None:
        self._function = function
        writers: defaultdict[Operand | None, list[Instruction]] = defaultdict(list)
        for instruction in function.instructions:
            for name in results_of(instruction):
                writers[Register(name)].append(instruction)
        self._writer = {key: each[0] for key, each in writers.items() if len(each) == 1 and not each[0].guard}

    def argument_behind(self, address: Operand | None) -> str | None:
        """The register with the kernel's argument that it starts from."""
        match self._parts(address)[0]:
            case Instruction("ld", ["param", "u64" | "b64"], [Register(name), Address(Symbol(parameter))]):
                is_argument = any(each.name == parameter for each in self._function.parameters)
                return name if is_argument and self._function.is_kernel else None
        return None

    def shared_indices(self, address: Operand | None) -> list[Register] | None:
        """If they are all small, 32 bits hold its offset in its shared array. None if nothing can be said."""
        start, terms = self._parts(address)
        indices = [self._index_in(each) for each in terms if not _is_small(each)]
        is_an_array = start is not None and start.name == "cvta.shared.u64"
        return (
            list(filter(None, indices))
            if is_an_array and all(indices) and len(indices) <= _MOST_INDICES
            else None
        )

    def _parts(self, address: Operand | None) -> tuple[Instruction | None, list[Operand]]:
        """The instruction that gives the start, and what is added to it."""
        terms, seen = [], set()
        while (writer := self._writer.get(address)) and address not in seen:
            seen.add(address)
            match writer:
                case Instruction("mov", _, [Register(), Register() as source]):
                    address = source
                case Instruction("add", ["s64" | "u64"], [_, source, term]):
                    address = source
                    terms.append(term)
                case _:
                    return writer, terms
        return None, terms

    def _index_in(self, term: Operand) -> Register | None:
        """The index, widened from 32 bits, that it is a multiple of."""
        match self._writer.get(term):
            case Instruction("shl", _, [_, index, Immediate(int(bits))]) if 1 << bits <= _LARGEST_SCALE:
                term = index
            case Instruction("mul", ["lo", _], [_, index, Immediate(scale)]) if 0 <= scale <= _LARGEST_SCALE:
                term = index
        match self._writer.get(term):
            case Instruction("cvt", ["s64" | "u64", "s32" | "u32"], [Register() as widened, _]):
                return widened
        return None


def _is_small(term: Operand) -> bool:
    return isinstance(term, Immediate) and abs(term.value) < SMALL_INDEX
