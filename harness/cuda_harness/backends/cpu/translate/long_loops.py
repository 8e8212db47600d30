"""Skipping the middle turns of a loop, so that a traced run gets to its last.

Once three turns have moved its counters and its comparisons by the same steps, the counters jump to just
before a comparison would come out otherwise. Whatever else the loop carries from turn to turn is then absent.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from cuda_harness.backends.cpu.translate import tags
from cuda_harness.backends.cpu.translate.arithmetic import number
from cuda_harness.backends.cpu.translate.memory import slot_of
from cuda_harness.backends.cpu.translate.scope import Scope
from cuda_harness.ptx.dataflow import closure, results_of, sources_of
from cuda_harness.ptx.flow import loops
from cuda_harness.ptx.ir import TYPE_BYTES, Instruction

_COUNTING = {"mov", "add", "sub", "cvt"}
_LINEAR = {*_COUNTING, "mul", "mad", "shl", "neg", "cvta"}


@dataclass(frozen=True)
class _Counter:
    """A register, or a local variable whose address is taken."""

    value: str
    tag: str
    setting_tag: str
    """Their C. The last has a place for the new tag."""
    is_wide: bool
    addition: Instruction


@dataclass(frozen=True)
class _Loop:
    name: str
    counters: list[_Counter]
    comparisons: list[Instruction]
    others: list[str]
    """The registers that it carries along without counting."""


class LongLoops:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        body = scope.function.body or []
        found = {
            label: self._read(
                label, [each for each in body[at.start : at.stop] if isinstance(each, Instruction)]
            )
            for label, at in loops(scope.function).items()
        }
        self._loops = {label: loop for label, loop in found.items() if loop.comparisons}

    def declarations(self) -> Iterator[str]:
        for loop in self._loops.values():
            count = len(loop.counters) + len(loop.comparisons)
            yield f"Loop {loop.name} = {{0}}; Course {loop.name}courses[{count}] = {{0}};"

    def start_of_turn(self, label: str) -> str:
        if (loop := self._loops.get(label)) is None:
            return ""
        return f" {loop.name}.turns *= {loop.name}.has_turned; {loop.name}.has_turned = 0;"

    def gap(self, instruction: Instruction) -> str:
        """For before any instruction."""
        places = [
            f"{loop.name}courses[{at}].now = "
            for loop in (self._loops.values() if instruction.opcode == "setp" else ())
            for at, each in enumerate(loop.comparisons, len(loop.counters))
            if each is instruction
        ]
        if not places:
            return ""
        type_ = instruction.modifiers[-1]
        first, second = (number(self._scope.read(each, type_), type_) for each in instruction.operands[1:3])
        return f"{''.join(places)}(s64){first} - (s64){second}; "

    def end_of_turn(self, label: str) -> str:
        if (loop := self._loops.get(label)) is None:
            return ""
        scope, courses = self._scope, f"{loop.name}courses"
        noting, moving = [], [f"{tags.name(scope, name)} = ABSENT;" for name in loop.others]
        for at, each in enumerate(loop.counters):
            course, amount = f"{courses}[{at}]", f"turns * {courses}[{at}].step"
            noting.append(
                f"{course}.now += ({'s64' if each.is_wide else 's32'})({each.value} - {course}.now);"
            )
            form, culprit = (
                tags.form("ADD", False, each.is_wide, each.is_wide),
                tags.culprit(scope, each.addition),
            )
            advanced = f"ptx_advance({form}, {each.value}, {each.tag}, {amount}, {culprit})"
            moving += (
                each.setting_tag.format(f"{course}.is_steady ? {advanced} : ABSENT"),
                f"{each.value} += {amount};",
            )
        turns = f"ptx_turns_to_skip(&{loop.name}, {courses}, {len(loop.counters)}, {len(loop.comparisons)})"
        return f"{{ {' '.join(noting)} s64 turns = {turns}; if (turns) {{ {' '.join(moving)} }} }} "

    def _read(self, label: str, body: list[Instruction]) -> _Loop:
        scope, inside = self._scope, set(map(id, body))
        integers = [each for each in body if each.modifiers and each.modifiers[-1] in tags.INTEGERS]
        loads = [([slot], results_of(each)) for each in integers if (slot := self._slot(each, "ld"))]
        stores = [(sources_of(each)[-1:], [slot]) for each in integers if (slot := self._slot(each, "st"))]

        def edges(opcodes: set[str]) -> list[tuple[list[str], list[str]]]:
            steps = ((sources_of(each), results_of(each)) for each in integers if each.opcode in opcodes)
            return [*steps, *loads, *stores]

        # Debug code gives every other value a register of its own.
        written = dict.fromkeys(name for each in body for name in results_of(each) if name != "_")
        carried = [name for name in written if not inside.issuperset(map(id, scope.facts.definitions[name]))]
        counting, counters = edges(_COUNTING), {}
        for name in (*carried, *(slot for _, (slot,) in stores)):
            later = closure({name}, counting)
            for each in integers:
                is_a_step = each.opcode in ("add", "sub") and later.intersection(sources_of(each))
                if is_a_step and name in closure(set(results_of(each)), counting):
                    counters[name] = self._counter(name, each)
        moving = closure(set(counters), edges(_LINEAR))
        comparisons = [
            each for each in integers if each.opcode == "setp" and moving.intersection(sources_of(each))
        ]
        others = [name for name in carried if name not in counters]
        return _Loop(f"{scope.name(label)}loop", list(counters.values()), comparisons, others)

    def _slot(self, instruction: Instruction, opcode: str) -> str | None:
        """As the arguments of SLOT."""
        if instruction.opcode != opcode or not {"v2", "v4"}.isdisjoint(instruction.modifiers):
            return None
        width = TYPE_BYTES[instruction.modifiers[-1]]
        slot = slot_of(self._scope, instruction.operands[opcode == "ld"], width)
        return slot and f"{slot}, u{8 * width}"

    def _counter(self, name: str, addition: Instruction) -> _Counter:
        scope = self._scope
        if name in scope.function.registers:
            tag, is_wide = tags.name(scope, name), scope.function.registers[name].endswith("64")
            return _Counter(scope.name(name), tag, f"{tag} = {{}};", is_wide, addition)
        value = f"SLOT({name})"
        place = f"&{value}, sizeof({value})"
        return _Counter(
            value, f"ptx_tag_at({place})", f"ptx_set_tag_at({place}, {{}});", name.endswith("64"), addition
        )
