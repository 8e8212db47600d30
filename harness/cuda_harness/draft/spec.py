"""The text of a first spec."""

import keyword
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import yaml

from cuda_harness.build import Kind
from cuda_harness.build.declarations import Declared
from cuda_harness.build.signature import Type
from cuda_harness.draft import usage
from cuda_harness.draft.choice import Choice
from cuda_harness.draft.usage import Use
from cuda_harness.spec.builtins import HELPERS
from cuda_harness.spec.case import Role
from cuda_harness.spec.loader import KEYS
from cuda_harness.spec.names import BLANK, RESERVED

_LARGEST = {1: "2**20 + 1", 2: "1025", 3: "129"}
"""By the number of sizes."""
_FILLS = {Use.UPDATES: " = ...", Use.ACCUMULATES: " = 0"}
_REMARKS = {
    "sizes": "Each integer parameter. Move any that is not a size to `let`.",
    "inputs": "The shapes are guesses. Indices need a fill, as in `= rng.integers(0, n, n)`.",
    "launch": "A guess. Make it the launch that your host code makes.",
    "expect": f"Replace {BLANK} with the right value, in NumPy over the names above.",
}


def draft_spec(choice: Choice, source: str, options: Sequence[str]) -> str:
    lines = [f"source: {_yaml(source)}"] + [f"options: {_yaml(list(options))}"] * bool(options)
    sections = _Draft(choice).sections
    for key in (key for key in KEYS if sections[key]):
        lines.append(f"{key}:" + (f"  # {_REMARKS[key]}" if key in _REMARKS else ""))
        lines += (f"  {line}" for line in sections[key])
    return "\n".join(lines) + "\n"


class _Draft:
    def __init__(self, choice: Choice) -> None:
        self.sections: dict[str, list[str]] = defaultdict(list)
        self._choice = choice
        self._body = choice.declaration.body
        self._taken = {*RESERVED, *HELPERS, BLANK, "BLOCK"}
        types = [parameter.type for parameter in choice.kernel.parameters]
        declared = choice.declaration.parameters
        if len(declared) != len(types):  # A parameter pack.
            declared = tuple(Declared(str(type_), None, None) for type_ in types)
        names = [self._free(each.name or f"arg{number}") for number, each in enumerate(declared, 1)]
        self.sections["variants"].append(f"BLOCK: [{self._block_size()}]")
        self._sizes = self._add_sizes(
            [n for n, type_ in zip(names, types, strict=True) if _is_integer(type_)]
        )
        for name, each, type_ in zip(names, declared, types, strict=True):
            if not _is_integer(type_):
                (self._add_buffer if type_.is_pointer else self._add_value)(name, each, type_)
        self.sections["launch"] += self._launch(names)

    def _free(self, name: str) -> str:
        while name in self._taken or keyword.iskeyword(name):
            name += "_"
        self._taken.add(name)
        return name

    def _block_size(self) -> int:
        choice = self._choice
        block = usage.usual_block(self._body)
        if choice.block_at is not None:
            block = int(choice.arguments[choice.block_at])
        elif most := choice.kernel.max_threads:
            block = min(block, math.isqrt(most)) if usage.is_planar(self._body) else most
        return block

    def _add_sizes(self, names: list[str]) -> list[str]:
        one_block = usage.has_one_block(self._body)
        if not names:
            # The kernel cannot know a length, so it can only be meant for whole blocks.
            names = [self._free(name) for name in (("rows", "cols") if usage.is_planar(self._body) else "n")]
            span = "[BLOCK]" if one_block else "{min: BLOCK, max: 16 * BLOCK, multiple_of: BLOCK}"
        else:
            largest = _LARGEST.get(max(len(names), 1 + usage.has_rows_of_blocks(self._body)), "33")
            span = f"{{min: 1, max: {'BLOCK' if one_block else largest}}}"
        self.sections["sizes"] += (f"{name}: {span}" for name in names)
        return usage.in_row_major_order(names)

    def _add_value(self, name: str, declared: Declared, type_: Type) -> None:
        if _is_aggregate(type_):
            example = "struct(int32(n), x)" if type_.dtype is None else f"struct({type_.dtype}(1), ...)"
            self.sections["launch"].append(f"# Execution `{declared.text}` member by member: {example}.")
        elif type_.kind is Kind.BOOL:
            self.sections["variants"].append(f"{name}: [false, true]")
        else:
            self.sections["let"].append(f"{name}: 2.5")

    def _add_buffer(self, name: str, declared: Declared, type_: Type) -> None:
        use = Use.READS if type_.is_const else usage.use_of(declared.name or name, self._body)
        shape = list(self._sizes)
        if len(shape) == 1 and usage.is_planar(self._body):
            shape *= 2
        remark = ""
        if type_.dtype is None:
            shape += [str(type_.itemsize)] * (type_.itemsize > 1)
            remark = f"  # The bytes of `{declared.text}`. A dtype from reference.py would suit it better."
        shape += [str(type_.lanes)] * (type_.lanes > 1)
        lengths, fill = ", ".join(shape), _FILLS.get(use, "")
        if use is Use.READS and type_.dtype == "uint8":  # Seeded bytes are small, so that sums of them fit.
            fill = f" = rng.integers(0, 256, [{lengths}])"
        line = f"{name}: {type_.dtype or 'uint8'}[{lengths}]{fill}{remark}"
        self.sections[Role.INPUT if use is Use.READS else Role.OUTPUT].append(line)
        if use is not Use.READS:
            self.sections["expect"].append(f"{name}: {BLANK}")

    def _launch(self, names: list[str]) -> Iterator[str]:
        choice, body, sizes = self._choice, self._body, self._sizes
        arguments = ["$BLOCK" if at == choice.block_at else text for at, text in enumerate(choice.arguments)]
        yield f"kernel: {choice.declaration.name}" + (f"<{', '.join(arguments)}>" if arguments else "")
        yield "block: BLOCK, BLOCK" if usage.is_planar(body) else "block: BLOCK"
        if usage.has_one_block(body):
            yield "grid: 1"
        elif usage.has_rows_of_blocks(body):
            rows = f"cdiv({sizes[0]}, BLOCK)" if usage.is_planar(body) else sizes[0]
            yield f"grid: cdiv({sizes[-1]}, BLOCK), {rows}"
        else:
            yield f"grid: cdiv({' * '.join(sizes)}, BLOCK)"
        if usage.has_dynamic_shared(body):
            widest = max(
                (each.type.itemsize for each in choice.kernel.parameters if each.type.is_pointer), default=4
            )
            yield f"shared: {widest} * BLOCK" + " * BLOCK" * usage.is_planar(body)
        types = (parameter.type for parameter in choice.kernel.parameters)
        passed = [BLANK if _is_aggregate(type_) else name for name, type_ in zip(names, types, strict=True)]
        if passed:
            yield f"args: {', '.join(passed)}"


def _is_aggregate(type_: Type) -> bool:
    return not type_.is_pointer and (type_.dtype is None or type_.lanes > 1)


def _is_integer(type_: Type) -> bool:
    return not type_.is_pointer and type_.kind in (Kind.SIGNED, Kind.UNSIGNED) and type_.lanes == 1


def _yaml(value: object) -> str:
    text = yaml.safe_dump(value, default_flow_style=True, allow_unicode=True, width=math.inf)
    return text.removesuffix("...\n").strip()
