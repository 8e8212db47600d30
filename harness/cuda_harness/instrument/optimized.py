"""Rewriting optimised PTX to notice that an access is bad, as cheaply as can be, without saying which.

Checks are inline and have no branch. Accesses off one base share a check, and an array that is known
statically needs no lookup. A wrong guess at the array can only raise an alarm, which the debug build clears.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from cuda_harness.findings import Location
from cuda_harness.instrument.accesses import Access, accesses
from cuda_harness.instrument.arrays import DYNAMIC_ID
from cuda_harness.instrument.debug import Context, DebugRewriter, redirected
from cuda_harness.instrument.tags import ARENA_NAME, GLOBAL_SHIFT, GROUP_BYTES, STATE_NAME, state_field
from cuda_harness.ptx.dataflow import results_of
from cuda_harness.ptx.ir import Address, Function, Instruction, Label, Register, Symbol
from cuda_harness.ptx.printer import render_operand

_LEAVES_FUNCTION = {"ret", "exit"}
_ENDS_BLOCK = {"bra", "brx", "trap", "call", *_LEAVES_FUNCTION}


@dataclass
class _Group:
    """Accesses of one width off one value of a base, all of which run if the first does."""

    width: int
    offsets: list[int] = field(default_factory=list)
    real: str | None = None
    """The register that holds the real address of the lowest, once the check is emitted."""

    @property
    def span(self) -> int:
        return max(self.offsets) - min(self.offsets) + self.width


class OptimizedRewriter(DebugRewriter):
    def __init__(self, function: Function, context: Context) -> None:
        super().__init__(function, context)
        self._groups = dict(self._find_groups())
        self._shared_offsets = context.shared_offsets.get(function.name)
        self._all_good = self.out.compute("pred", "setp.eq.u32", 0, 0)

    def mark(self, line: Location) -> None:
        """An optimiser moves code from line to line."""

    def rewrite_instruction(self, position: int, instruction: Instruction) -> None:
        if instruction.opcode in _LEAVES_FUNCTION:
            self._report()
        super().rewrite_instruction(position, instruction)

    def check(self, position: int, instruction: Instruction, access: Access) -> Instruction:
        if access.space == "local" or self.frame_of(access) or self.is_plainly_inside(access):
            return instruction
        if (group := self._groups.get((position, access.position))) is not None:
            group.real = group.real or self._check_group(group, access, instruction.guard)
            if group.real:
                return redirected(
                    instruction,
                    access,
                    Address(Register(group.real), access.address.offset - min(group.offsets)),
                )
        return super().check(position, instruction, access)

    def _find_groups(self) -> Iterator[tuple[tuple[int, int], _Group]]:
        open_groups: dict[tuple[object, ...], _Group] = {}
        for position, statement in enumerate(self.function.body or ()):
            if isinstance(statement, Label) or (
                isinstance(statement, Instruction) and statement.opcode in _ENDS_BLOCK
            ):
                open_groups.clear()
            elif isinstance(statement, Instruction) and not statement.opcode.startswith("prefetch"):
                for access in accesses(statement):
                    if isinstance(width := access.width, int) and width == access.alignment:
                        base, offset = access.address.base, access.address.offset
                        key = (base, access.space, width, offset % width, offset // GROUP_BYTES)
                        group = (
                            _Group(width) if statement.guard else open_groups.setdefault(key, _Group(width))
                        )
                        group.offsets.append(offset)
                        yield (position, access.position), group
                written = {Register(name) for name in results_of(statement)}
                open_groups = {key: group for key, group in open_groups.items() if key[0] not in written}

    def _check_group(self, group: _Group, access: Access, guard: Register | None) -> str | None:
        base = access.address.base
        origin = self.provenance.origin(base)
        if access.space in ("global", "const") and isinstance(base, Register):
            return self._check_global(group, base, origin, guard)
        is_known = isinstance(origin, Symbol) and self.arrays.is_shared(origin.name)
        if access.space == "shared" and is_known and self._shared_offsets is not None:
            assert isinstance(origin, Symbol)
            return self._check_shared(group, base, origin.name, self._shared_offsets, guard)
        return None

    def _check_global(
        self, group: _Group, base: Register, origin: Symbol | Address | None, guard: Register | None
    ) -> str:
        out = self.out
        if isinstance(origin, Address):
            sample = out.compute("b64", "ld.param.u64", render_operand(origin))
        elif origin and origin.name in self.arrays.ids:
            sample = hex(self.arrays.generic_address(origin.name))
        else:
            sample = out.resized(base, 64)
        rounded = out.compute("b64", "add.u64", sample, 1 << GLOBAL_SHIFT - 1)
        tag = out.compute("b64", "shr.u64", rounded, GLOBAL_SHIFT)
        entry = out.compute("b64", "mad.lo.u64", tag, 16, out.compute("b64", "mov.u64", STATE_NAME))
        start, size = (out.compute("b64", "ld.const.u64", f"[{entry}+{at}]") for at in (0, 8))
        first = out.compute(
            "b64", "sub.s64", out.compute("b64", "shl.b64", tag, GLOBAL_SHIFT), min(group.offsets)
        )
        offset = out.compute("b64", "sub.s64", out.resized(base, 64), first)
        good = self._test(group, offset, size, 64, guard)
        sink = out.compute("b64", "ld.const.u64", f"[{STATE_NAME}+{state_field('sink')}]")
        return out.compute("b64", "selp.b64", out.compute("b64", "add.s64", start, offset), sink, good)

    def _check_shared(
        self,
        group: _Group,
        base: Register | Symbol | None,
        name: str,
        offsets: dict[int, int],
        guard: Register | None,
    ) -> str:
        out, array = self.out, self.arrays.ids[name]
        pointer = out.resized(base, 32) if isinstance(base, Register) else self.arrays.address(name)
        offset = out.compute("b32", "sub.s32", pointer, self.arrays.address(name) - min(group.offsets))
        size: object = self.arrays.variables[name].nbytes
        if array == DYNAMIC_ID:
            size = out.compute("b32", "ld.const.u32", f"[{STATE_NAME}+{state_field('dynamic_bytes')}]")
        good = self._test(group, offset, size, 32, guard)
        self.shared_span = max(self.shared_span, group.span)
        inside = out.compute(
            "b32", "selp.b32", out.compute("b32", "add.s32", offset, offsets[array]), 0, good
        )
        return out.compute("b32", "add.s32", out.compute("b32", "mov.u32", ARENA_NAME), inside)

    def _test(self, group: _Group, offset: str, size: object, bits: int, guard: Register | None) -> str:
        out, type_ = self.out, f"b{bits}"
        room = out.compute(type_, f"max.s{bits}", out.compute(type_, f"sub.s{bits}", size, group.span - 1), 0)
        good = out.compute("pred", f"setp.lt.u{bits}", offset, room)
        if group.width > 1:
            remainder = out.compute("b32", "and.b32", out.resized(Register(offset), 32), group.width - 1)
            good = out.compute("pred", "setp.eq.and.u32", remainder, 0, good)
        out.emit(f"and.pred {self._all_good}, {self._all_good}, {good}", guard)
        return good

    def _report(self) -> None:
        log = self.out.compute("b64", "ld.const.u64", f"[{STATE_NAME}+{state_field('log')}]")
        self.out.emit(f"st.global.u32 [{log}], 1", Register(self._all_good, negated=True))
