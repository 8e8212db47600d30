"""Rewriting one function to notice that an access is bad, as cheaply as can be, without saying which.

Checks are inline, and a thread that fails one raises the alarm and ends. A wrong guess at the array can only
raise an alarm, which the locating build clears.
"""

from dataclasses import replace
from typing import NamedTuple

from cuda_harness.instrument.accesses import Access, space_of
from cuda_harness.instrument.arrays import DYNAMIC_ID
from cuda_harness.instrument.locating import Context, LocatingRewriter, redirected
from cuda_harness.instrument.sums import SMALL_INDEX, Sums
from cuda_harness.instrument.tags import (
    ARENA_NAME,
    GLOBAL_SHIFT,
    NEAR_NULL,
    SHARED_SHIFT,
    SHARED_TAG,
    STATE_NAME,
    state_field,
)
from cuda_harness.ptx.ir import Address, Function, Instruction, Label, Register, Symbol, Variable
from cuda_harness.ptx.printer import render_operand

_ALARM = "$harness_alarm"
_PLAIN = {"ld", "st", "atom", "red"}


class _Place(NamedTuple):
    """Of a pointer in its array. Each is a register or a number."""

    start: str
    offset: str
    size: str


class ScreeningRewriter(LocatingRewriter):
    def __init__(self, function: Function, context: Context) -> None:
        super().__init__(function, context)
        self._sums = Sums(function)
        self._arena = self.out.compute("b32", "mov.u32", ARENA_NAME)

    def rewrite(self) -> None:
        super().rewrite()
        self.out.emit("ret")
        self.out.body.append(Label(_ALARM))
        self.out.emit(f"st.global.u32 [{self._state('u64', state_field('log'))}], 1")
        self.out.emit("exit")

    def check(self, instruction: Instruction, access: Access) -> Instruction:
        if not isinstance(width := access.width, int) or not width:
            return super().check(instruction, access)
        origin = self.provenance.origin(access.address.base)
        is_plain = instruction.opcode in _PLAIN and access.space in ("generic", "shared")
        if is_plain and isinstance(origin, Symbol) and self.arrays.is_shared(origin.name):
            return self._check_shared(instruction, access, width, origin.name)
        out = self.out
        start, offset, size = self._place_of(access)
        room = out.compute("b64", "max.s64", out.compute("b64", "sub.s64", size, width - 1), 0)
        is_bad = out.compute("pred", "setp.ge.u64", offset, room)
        real = out.compute("b64", "add.u64", start, offset)
        if access.alignment > 1:
            remainder = out.compute("b32", "and.b32", out.resized(Register(offset), 32), access.alignment - 1)
            is_bad = out.compute("pred", "setp.ne.or.u32", remainder, 0, is_bad)
        self._alarm_if(is_bad, instruction.guard)
        return redirected(instruction, access, self.in_its_space(access, real))

    def _check_shared(self, instruction: Instruction, access: Access, width: int, name: str) -> Instruction:
        """Such accesses fill the inner loops. Rotated, a misaligned offset is a huge one."""
        out, id_, shift = self.out, self.arrays.ids[name], access.alignment.bit_length() - 1
        entry, offsets = state_field("shared") + 8 * id_, self.context.shared_offsets.get(self.function.name)
        if offsets and id_ != DYNAMIC_ID:
            start, size = str(offsets[id_]), str(self.arrays.variables[name].nbytes)
        else:
            start, size = (
                out.compute("b32", "ld.const.u32", f"[{STATE_NAME}+{entry + at}]") for at in (0, 4)
            )
        pointer = self.generic_pointer(access)
        offset = out.compute("b32", "sub.u32", out.resized(Register(pointer), 32), self.arrays.address(name))
        last = out.compute("b32", "shr.s32", out.compute("b32", "sub.s32", size, width), shift)
        count = out.compute("b32", "max.s32", out.compute("b32", "add.s32", last, 1), 0)
        index = out.compute("b32", "shf.r.wrap.b32", offset, offset, shift)
        is_bad = out.compute("pred", "setp.ge.or.u32", index, count, self._may_wrap(access, pointer))
        self._alarm_if(is_bad, instruction.guard)
        real = out.compute("b32", "add.u32", out.compute("b32", "add.u32", self._arena, start), offset)
        if space_of(instruction) == "generic":
            instruction = replace(instruction, modifiers=("shared", *instruction.modifiers))
        return redirected(instruction, access, Address(Register(real)))

    def _may_wrap(self, access: Access, pointer: str) -> str:
        """In 32 bits. Looking at its indices spares the upper half of a shared pointer's arithmetic."""
        out = self.out
        if (indices := self._sums.shared_indices(access.address.base)) is None:
            window = out.compute("b64", "shr.u64", pointer, 32)
            return out.compute("pred", "setp.ne.u64", window, hex(SHARED_TAG << GLOBAL_SHIFT - 32))
        together = "0"
        for index in indices:
            together = out.compute("b32", "or.b32", together, out.resized(index, 32))
        return out.compute("pred", "setp.ne.u32", out.compute("b32", "and.b32", together, -SMALL_INDEX), 0)

    def _alarm_if(self, is_bad: str, guard: Register | None) -> None:
        if guard:
            is_bad = self.out.compute("pred", "and.pred", is_bad, render_operand(guard))
        self.out.emit(f"bra {_ALARM}", Register(is_bad))

    def _place_of(self, access: Access) -> _Place:
        out, pointer, base = self.out, self.generic_pointer(access), access.address.base
        if frame := self.frame_of(access):
            return self._in_a_frame(pointer, [frame], _Place("0", pointer, "0"))
        if access.space == "shared":
            return self._in_shared_memory(pointer)
        origins = self.provenance.possible_origins(base.name) if isinstance(base, Register) else ()
        frames = [each for name, each in self.frames.items() if Symbol(name) in origins]
        # One lookup then serves all the accesses through that argument.
        if not frames and (argument := self._sums.argument_behind(base)):
            return self._in_the_array_of(argument, pointer, NEAR_NULL)
        # A pointer that may be to a local must not pass as one to memory that is not tracked.
        place = self._in_the_array_of(pointer, pointer, 1 << GLOBAL_SHIFT if frames else NEAR_NULL)
        if access.space == "generic":
            is_shared = out.compute("pred", "setp.ge.u64", pointer, hex(SHARED_TAG << GLOBAL_SHIFT))
            place = self._either(is_shared, self._in_shared_memory(pointer), place)
        return self._in_a_frame(pointer, frames, place)

    def _either(self, condition: str, first: _Place, second: _Place) -> _Place:
        pairs = zip(first, second, strict=True)
        return _Place(*(self.out.compute("b64", "selp.b64", *each, condition) for each in pairs))

    def _in_a_frame(self, pointer: str, frames: list[Variable], otherwise: _Place) -> _Place:
        """Counted from address 0, as a frame may be less aligned than an access."""
        out, place = self.out, otherwise
        for frame in frames:
            start = out.compute("b64", "cvta.local.u64", frame.name)
            offset, end = (
                out.compute("b64", "sub.u64", pointer, start),
                out.compute("b64", "add.u64", start, frame.nbytes),
            )
            is_inside = out.compute("pred", "setp.lt.u64", offset, frame.nbytes)
            place = self._either(is_inside, _Place("0", pointer, end), place)
        return place

    def _in_shared_memory(self, pointer: str) -> _Place:
        out = self.out
        id_ = out.compute("b64", "bfe.u64", pointer, SHARED_SHIFT, 8)
        place, size = (self._state("u32", state_field("shared") + at, id_, 8) for at in (0, 4))
        start = out.compute("b64", "add.u64", out.compute("b64", "cvta.shared.u64", ARENA_NAME), place)
        without_tags = (2**GLOBAL_SHIFT - 1) ^ (0xFF << SHARED_SHIFT)
        return _Place(start, out.compute("b64", "and.b64", pointer, hex(without_tags)), size)

    def _in_the_array_of(self, sample: str, pointer: str, least: int) -> _Place:
        """Memory that is not tracked counts as one array. A sample below `least` has an empty one."""
        out = self.out
        tag = out.compute("b64", "shr.u64", sample, GLOBAL_SHIFT)
        start, size = (self._state("u64", state_field("globals") + at, tag, 16) for at in (0, 8))
        size = out.compute("b64", "selp.b64", 0, size, out.compute("pred", "setp.lt.u64", sample, hex(least)))
        first = out.compute("b64", "shl.b64", tag, GLOBAL_SHIFT)
        return _Place(start, out.compute("b64", "sub.u64", pointer, first), size)

    def _state(self, type_: str, offset: int, index: str | None = None, stride: int = 0) -> str:
        out, base = self.out, STATE_NAME
        if index:
            base = out.compute("b64", "mad.lo.u64", index, stride, out.compute("b64", "mov.u64", STATE_NAME))
        return out.compute("b64", f"ld.const.{type_}", f"[{base}+{offset}]")
