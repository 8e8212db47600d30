"""Rewriting one function so that a call checks each access, and records where it went wrong."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from cuda_harness.findings import Location
from cuda_harness.instrument.accesses import Access, Partial, Rows, Strided, accesses, space_of
from cuda_harness.instrument.arrays import Arrays
from cuda_harness.instrument.tags import GLOBAL_SHIFT, LINE_MARKS_NAME, SHARED_TAG, STATE_NAME, state_field
from cuda_harness.instrument.writer import Writer
from cuda_harness.ptx.dataflow import Provenance
from cuda_harness.ptx.flow import line_starts
from cuda_harness.ptx.ir import (
    Address,
    Function,
    Group,
    Immediate,
    Instruction,
    Operand,
    Register,
    Symbol,
    Variable,
)
from cuda_harness.ptx.printer import render_operand

SITE_PARAMETER = Variable("harness_callers_site", "param", "b32", 4)
"""Added to device functions, so that an access in library code is charged to the user's line."""
REPLACEMENTS = {"__assertfail": "__harness_assert", "vprintf": "__harness_printf"}
_FROM_THE_STATE: dict[Operand, int] = {
    Register("%dynamic_smem_size"): state_field("dynamic_bytes"),
    Register("%envreg1"): state_field("grid_state") + 4,
    Register("%envreg2"): state_field("grid_state"),
}
_STAND_IN = "harness_stand_in"
_SHARED_WINDOW = SHARED_TAG << GLOBAL_SHIFT


@dataclass(frozen=True)
class Context:
    arrays: Arrays
    moved: Collection[str]
    """The constant arrays that are in global memory now, so that every access to them must be rewritten."""
    takes_site: Collection[str]
    """The functions that have `SITE_PARAMETER`."""
    number_site: Callable[[Location | None], int]
    shared_offsets: dict[str, dict[int, int]]
    """For each kernel."""
    has_frames: bool


class LocatingRewriter:
    def __init__(self, function: Function, context: Context) -> None:
        self.function = function
        self.context = context
        self.arrays = context.arrays
        self.out = Writer(function)
        self.provenance = Provenance(function)
        self.frames = {
            variable.name: variable for variable in function.variables if variable.space == "local"
        }
        self._callers_site = "0"
        self._write_backs: list[Callable[[], None]] = []

    def rewrite(self) -> None:
        if self.context.has_frames:
            self.out.emit(f".local .align 32 .b8 {_STAND_IN}[32]")
        if self.function.name in self.context.takes_site:
            self._callers_site = self.out.compute("b32", "ld.param.b32", f"[{SITE_PARAMETER.name}]")
        starts = line_starts(self.function)
        for position, statement in enumerate(self.function.body or ()):
            if position in starts:
                self.mark(starts[position])
            if isinstance(statement, Instruction):
                self.rewrite_instruction(statement)
            else:
                self.out.body.append(statement)
        self.function.body = self.out.body

    def mark(self, line: Location) -> None:
        """It looks first, as a cached load is much cheaper than every warp's store to one place."""
        mark = f"[{LINE_MARKS_NAME}+{self.context.number_site(line)}]"
        is_unset = self.out.compute("pred", "setp.eq.u32", self.out.compute("b32", "ld.global.u8", mark), 0)
        self.out.emit(f"st.global.u8 {mark}, 1", Register(is_unset))

    def rewrite_instruction(self, instruction: Instruction) -> None:
        operands = tuple(map(self._tagged, instruction.operands))
        tagged = replace(instruction, operands=operands)
        match instruction.opcode:
            case "prefetch" | "prefetchu":
                pass  # Only a hint, which may point anywhere.
            case "cvta" if space_of(instruction) in ("global", "const", "shared"):
                self._convert_address(tagged)
            case "isspacep":
                pointer = self.out.call("__harness_space_of", ("b64", render_operand(operands[1])))
                self.out.body.append(replace(tagged, operands=(operands[0], Register(pointer))))
            case "trap":
                self.out.call(
                    "__harness_trap", ("b32", self._site(tagged)), returns=False, guard=tagged.guard
                )
            case "call":
                self._call(tagged)
            case "mov" if operands[1] in _FROM_THE_STATE:
                field = f"[{STATE_NAME}+{_FROM_THE_STATE[operands[1]]}]"
                self.out.emit(f"ld.const.u32 {render_operand(operands[0])}, {field}", tagged.guard)
            case _:
                for access in accesses(instruction):
                    tagged = tagged if self.is_plainly_inside(access) else self.check(tagged, access)
                self.out.body.append(tagged)
                while self._write_backs:
                    self._write_backs.pop()()

    def check(self, instruction: Instruction, access: Access) -> Instruction:
        """Emits the check, and returns the instruction with the real address."""
        out, frame = self.out, self.frame_of(access)
        pointer, width = self.generic_pointer(access), self._width(instruction, access)
        access_id = out.compute("b32", "mad.lo.u32", self._site(instruction), 2, int(access.is_write))
        rest = (("b32", width), ("b32", access.alignment), ("b32", access_id))
        if frame:
            bounds = (("b64", out.compute("b64", "cvta.local.u64", frame.name)), ("b32", frame.nbytes))
            real = out.call(
                "__harness_check_frame", ("b64", pointer), *bounds, *rest, guard=instruction.guard
            )
        else:
            real = out.call("__harness_check", ("b64", pointer), *rest, guard=instruction.guard)
        if isinstance(access.width, Strided):
            instruction = self._without_stride_in_a_sink(instruction, pointer, real)
        elif self.context.has_frames and access.space in ("generic", "local") and access.alignment > 1:
            real = self._aligned_stand_in(instruction, access, real)
        return redirected(instruction, access, self.in_its_space(access, real))

    def in_its_space(self, access: Access, real: str) -> Address:
        if access.space == "shared":
            real = self.out.compute("b32", "cvt.u32.u64", self.out.compute("b64", "cvta.to.shared.u64", real))
        return Address(Register(real))

    def frame_of(self, access: Access) -> Variable | None:
        origin = self.provenance.origin(access.address.base)
        return self.frames.get(origin.name) if isinstance(origin, Symbol) else None

    def is_plainly_inside(self, access: Access) -> bool:
        base, offset = access.address.base, access.address.offset
        if base in (Register("%SP"), Register("%SPL")):
            variable = self.frame_of(access)
        elif isinstance(base, Symbol) and not (
            self.arrays.is_shared(base.name) or base.name in self.context.moved
        ):
            variable = self.frames.get(base.name) or self.arrays.variables.get(base.name)
            if variable is None:
                return True  # A literal.
        else:
            return False
        if variable is None or not isinstance(access.width, int):
            return False
        aligned = offset % access.alignment == 0 and variable.align % access.alignment == 0
        return aligned and 0 <= offset <= variable.nbytes - access.width

    def _tagged(self, operand: Operand) -> Operand:
        if isinstance(operand, Symbol) and operand.name in self.arrays.ids:
            return Immediate(self.arrays.address(operand.name) + operand.offset)
        return operand

    def _site(self, instruction: Instruction) -> object:
        return self.context.number_site(instruction.location) if instruction.location else self._callers_site

    def _convert_address(self, instruction: Instruction) -> None:
        result, source = map(render_operand, instruction.operands)
        if space_of(instruction) != "shared":
            self.out.emit(f"mov.b64 {result}, {source}", instruction.guard)
        elif "to" in instruction.modifiers:
            self.out.emit(f"and.b64 {result}, {source}, {2**32 - 1}", instruction.guard)
        else:
            self.out.emit(f"add.u64 {result}, {source}, {_SHARED_WINDOW:#x}", instruction.guard)

    def _call(self, instruction: Instruction) -> None:
        operands = list(instruction.operands)
        at = next(at for at, operand in enumerate(operands) if not isinstance(operand, Group))
        target = operands[at]
        if isinstance(target, Symbol) and (
            target.name in REPLACEMENTS or target.name in self.context.takes_site
        ):
            name = f"harness_site{len(self.out.body)}"
            self.out.emit(f".param .b32 {name}")
            self.out.emit(f"st.param.b32 [{name}], {self._site(instruction)}")
            arguments = [
                item for group in operands[at + 1 :] if isinstance(group, Group) for item in group.items
            ]
            operands[at:] = (
                Symbol(REPLACEMENTS.get(target.name, target.name)),
                Group("(", (*arguments, Symbol(name))),
            )
        self.out.body.append(replace(instruction, operands=tuple(operands)))

    def generic_pointer(self, access: Access) -> str:
        out, base, offset = self.out, access.address.base, access.address.offset
        if isinstance(base, Symbol) and base.name in self.arrays.ids:
            return out.compute(
                "b64", "mov.b64", hex((self.arrays.generic_address(base.name) + offset) % 2**64)
            )
        if access.space == "shared" and isinstance(base, Register):
            narrow = out.compute("b32", "add.s32", out.resized(base, 32), offset)
            return out.compute("b64", "add.u64", out.resized(Register(narrow), 64), hex(_SHARED_WINDOW))
        start = out.resized(base, 64) if isinstance(base, Register) else render_operand(base or Immediate(0))
        is_local = access.space == "local" or (isinstance(base, Symbol) and base.name in self.frames)
        start = out.compute("b64", "cvta.local.u64" if is_local else "mov.u64", start)
        return out.compute("b64", "add.s64", start, offset)

    def _width(self, instruction: Instruction, access: Access) -> object:
        out = self.out
        match access.width:
            case Rows(count, nbytes):
                gives_a_row = out.compute(
                    "pred", "setp.lt.u32", out.compute("b32", "mov.u32", "%laneid"), count
                )
                return out.compute("b32", "selp.b32", nbytes, 0, gives_a_row)
            case Partial(operand, nbytes) if self.function.registers[operand.name] == "pred":
                return out.compute("b32", "selp.b32", 0, nbytes, render_operand(operand))
            case Partial(operand, _):
                return operand.name
            case Strided(lines, length, element_bits):
                elements = out.compute(
                    "b32", "mad.lo.u32", render_operand(instruction.operands[-1]), lines - 1, length
                )
                return out.compute(
                    "b32", "shr.u32", out.compute("b32", "mul.lo.u32", elements, element_bits), 3
                )
        return access.width

    def _aligned_stand_in(self, instruction: Instruction, access: Access, real: str) -> str:
        """A local array that is cast to a vector ships in registers, but -G may leave it misaligned."""
        if instruction.opcode not in ("ld", "st"):
            return real
        out, guard = self.out, render_operand(instruction.guard) if instruction.guard else None
        remainder = out.compute("b64", "and.b64", real, access.alignment - 1)
        test = ("setp.ne.and.u64", remainder, 0, guard) if guard else ("setp.ne.u64", remainder, 0)
        misaligned = Register(out.compute("pred", *test))
        slot = out.compute("b64", "cvta.local.u64", _STAND_IN)

        def copy(to: str, source: str) -> None:
            arguments = ("b64", to), ("b64", source), ("b32", access.width)
            out.call("__harness_copy", *arguments, returns=False, guard=misaligned)

        if access.is_write:
            self._write_backs.append(lambda: copy(real, slot))
        else:
            copy(slot, real)
        return out.compute("b64", "selp.b64", slot, real, misaligned.name)

    def _without_stride_in_a_sink(self, instruction: Instruction, pointer: str, real: str) -> Instruction:
        out = self.out
        admitted = out.compute("pred", "setp.eq.u64", real, out.call("__harness_untag", ("b64", pointer)))
        stride = out.compute("b32", "selp.b32", render_operand(instruction.operands[-1]), 0, admitted)
        return replace(instruction, operands=(*instruction.operands[:-1], Register(stride)))


def redirected(instruction: Instruction, access: Access, address: Address) -> Instruction:
    """Real addresses of constant and local memory are generic, as is that of their sink."""
    operands = list(instruction.operands)
    operands[access.position] = address
    modifiers = tuple(modifier for modifier in instruction.modifiers if modifier not in ("const", "local"))
    return replace(instruction, modifiers=modifiers, operands=tuple(operands))
