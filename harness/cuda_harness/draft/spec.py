"""The text of a first spec."""

import keyword
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import yaml

from cuda_harness.build import Kind
from cuda_harness.build.declarations import Declared
from cuda_harness.build.signature import Type
from cuda_harness.draft import usage
from cuda_harness.draft.choice import BLOCK_LIKE, Choice
from cuda_harness.draft.launchers import PointerUses
from cuda_harness.draft.usage import Use
from cuda_harness.spec.builtins import HELPERS
from cuda_harness.spec.case import Role
from cuda_harness.spec.loader import KEYS
from cuda_harness.spec.names import BLANK, RESERVED

_LARGEST = {1: [2**32 + 1000], 2: [65535, 70001], 3: [65535] * 3}
"""By the number of sizes. Together they pass 2**32, and 65535 still fits a grid's second axis."""
_LARGEST_OF_MANY = 1025
_CHOICE = re.compile(r"kernel|version|mode|algo|variant", re.I)
_TENSOR = re.compile(r"\bTensor\b")
_FILLS = {Use.UPDATES: " = ...", Use.ACCUMULATES: " = 0"}
_REMARKS = {
    "sizes": "Each integer parameter. Move any that is not a size to `let`.",
    "inputs": "The shapes are guesses. Indices need a fill, as in `= rng.integers(0, n, n)`.",
    "launch": "A guess. Make it the launch that your host code makes.",
    "expect": f"Replace {BLANK} with the right value, in NumPy over the names above.",
}


def draft_spec(choice: Choice, source: str, options: Sequence[str]) -> str:
    lines = [f"source: {_yaml(source)}"] + [f"options: {_yaml(list(options))}"] * bool(options)
    sections = _draft_for(choice).sections
    for key in (key for key in KEYS if sections[key]):
        if key == "call":
            *remarks, call = sections[key]
            lines += [*remarks, f"call: {call}"]
            continue
        lines.append(f"{key}:" + (f"  # {_REMARKS[key]}" if key in _REMARKS else ""))
        lines += (f"  {line}" for line in sections[key])
    return "\n".join(lines) + "\n"


class _Parameter(NamedTuple):
    name: str
    """In the case."""
    declared: Declared
    type: Type


class _Draft:
    headroom = "1"
    """Below the limit of a size's type."""

    def __init__(self, choice: Choice, types: Sequence[Type]) -> None:
        self.sections: dict[str, list[str]] = defaultdict(list)
        self.choice = choice
        self.body = choice.declaration.body
        self._taken = {*RESERVED, *HELPERS, BLANK, "BLOCK"}
        declared = choice.declaration.parameters
        if len(declared) != len(types):  # A parameter pack.
            declared = tuple(Declared(str(type_), None, None) for type_ in types)
        self.parameters = [
            _Parameter(self.free(each.name or f"arg{number}"), each, type_)
            for number, (each, type_) in enumerate(zip(declared, types, strict=True), 1)
        ]
        self.sizes: list[str] = []

    @property
    def function(self) -> str:
        choice = self.choice
        arguments = ["$BLOCK" if at == choice.block_at else text for at, text in enumerate(choice.arguments)]
        return choice.declaration.name + (f"<{', '.join(arguments)}>" if arguments else "")

    def free(self, name: str) -> str:
        while name in self._taken or keyword.iskeyword(name):
            name += "_"
        self._taken.add(name)
        return name

    def add_sizes(self, names: list[str], span: str = "", is_square: bool = False) -> None:
        """Without a `span` they reach the sizes at which 32 bits overflow, as far as their types allow."""
        self.sizes = usage.in_row_major_order(names)
        count, types = len(names) + is_square, {each.name: each.type for each in self.parameters}
        wanted = _LARGEST.get(count, [_LARGEST_OF_MANY] * count)
        largest = dict(zip(self.sizes, wanted, strict=False))
        for name in names:
            self.sections["sizes"].append(
                f"{name}: {span or _up_to(largest[name], types.get(name), self.headroom)}"
            )

    def add_value(self, parameter: _Parameter, section: str) -> str:
        """Returns the argument."""
        name, declared, type_ = parameter
        if _is_aggregate(type_):
            example = "struct(int32(n), x)" if type_.dtype is None else f"struct({type_.dtype}(1), ...)"
            self.sections[section].append(f"# Pass `{declared.text}` member by member: {example}.")
            return BLANK
        if type_.kind is Kind.BOOL:
            self.sections["variants"].append(f"{name}: [false, true]")
        else:
            self.sections["let"].append(f"{name}: 2.5")
        return name

    def add_buffer(self, parameter: _Parameter, uses: set[Use], shape: list[str]) -> str:
        name, declared, type_ = parameter
        use, remark = Use.READS if type_.is_const else usage.overall(uses), ""
        if type_.dtype is None:
            shape = shape + [str(type_.itemsize)] * (type_.itemsize > 1)
            remark = f"  # The bytes of `{declared.text}`. A dtype from reference.py would suit it better."
        lengths, fill = ", ".join(shape + [str(type_.lanes)] * (type_.lanes > 1)), _FILLS.get(use, "")
        if use is Use.READS and type_.dtype == "uint8":  # Seeded bytes are small, so that sums of them fit.
            fill = f" = rng.integers(0, 256, [{lengths}])"
        line = f"{name}: {type_.dtype or 'uint8'}[{lengths}]{fill}{remark}"
        self.sections[Role.INPUT if use is Use.READS else Role.OUTPUT].append(line)
        if use is not Use.READS:
            self.sections["expect"].append(f"{name}: {BLANK}")
        return name


class _CallDraft(_Draft):
    headroom = "2**16"  # Nearly every launcher rounds its size up in the same type.

    def __init__(self, choice: Choice) -> None:
        result, *types = choice.compiled.functions[0]
        super().__init__(choice, types)
        self._pointers = PointerUses(choice.declaration, choice.compiled)
        if choice.block_at is not None:
            self.sections["variants"].append(f"BLOCK: [{choice.arguments[choice.block_at]}]")
        names = [
            each.name
            for each in self.parameters
            if _is_integer(each.type) and not BLOCK_LIKE.search(each.name) and not _CHOICE.search(each.name)
        ]
        self.add_sizes(names or [self.free("n")], "" if names else "{min: 1, max: 2**20 + 1}")
        call = f"{self.function}({', '.join(map(self._argument, self.parameters))})"
        is_status = "Error" in choice.declaration.result or re.search(
            r"\breturn\s+(0|true|\w*SUCCESS)\s*;", self.body
        )
        if result.dtype and not result.is_pointer and not is_status:
            output = _Parameter(self.free("result"), Declared("", None, None), result)
            call = f"{self.add_buffer(output, {Use.WRITES}, ['1'])} = {call}"
        self.sections["call"].append(call)

    def _argument(self, parameter: _Parameter) -> str:
        name, declared, type_ = parameter
        if "cudaStream_t" in declared.text:
            return "stream"
        if type_.is_pointer:
            self.add_buffer(parameter, self._pointers.uses(declared.name or name), self.sizes)
            return f"host({name})" if self._pointers.is_on_the_host(declared.name or name) else name
        if not _is_integer(type_):
            return self.add_value(parameter, "call")
        if name not in self.sizes:
            self.sections["variants"].append(f"{name}: [{1 if _CHOICE.search(name) else 256}]")
        return name


class _LaunchDraft(_Draft):
    def __init__(self, choice: Choice) -> None:
        (self._kernel,) = choice.compiled.kernels.values()
        super().__init__(choice, [parameter.type for parameter in self._kernel.parameters])
        self.sections["variants"].append(f"BLOCK: [{self._block_size()}]")
        self._add_sizes([each.name for each in self.parameters if _is_integer(each.type)])
        shape = self.sizes * (2 if len(self.sizes) == 1 and usage.is_planar(self.body) else 1)
        uses = usage.uses_of_parameters(choice.compiled.module().functions[self._kernel.entry])
        passed = [
            self.add_buffer(each, its_uses, shape)
            if each.type.is_pointer
            else each.name
            if _is_integer(each.type)
            else self.add_value(each, "launch")
            for each, its_uses in zip(self.parameters, uses, strict=True)
        ]
        self.sections["launch"] += self._launch(passed)

    def _block_size(self) -> int:
        choice = self.choice
        block = usage.usual_block(self.body)
        if choice.block_at is not None:
            block = int(choice.arguments[choice.block_at])
        elif most := self._kernel.max_threads:
            block = min(block, math.isqrt(most)) if usage.is_planar(self.body) else most
        return block

    def _add_sizes(self, names: list[str]) -> None:
        one_block = usage.has_one_block(self.body)
        if not names:
            # The kernel cannot know a length, so it can only be meant for whole blocks.
            names = [self.free(name) for name in (("rows", "cols") if usage.is_planar(self.body) else "n")]
            span = "[BLOCK]" if one_block else "{min: BLOCK, max: 16 * BLOCK, multiple_of: BLOCK}"
        else:
            span = "{min: 1, max: BLOCK}" * one_block
        self.add_sizes(names, span, is_square=len(names) == 1 and usage.has_rows_of_blocks(self.body))

    def _launch(self, passed: list[str]) -> Iterator[str]:
        body, sizes = self.body, self.sizes
        yield f"kernel: {self.function}"
        yield "block: BLOCK, BLOCK" if usage.is_planar(body) else "block: BLOCK"
        if usage.has_one_block(body):
            yield "grid: 1"
        elif usage.has_rows_of_blocks(body):
            rows = f"cdiv({sizes[0]}, BLOCK)" if usage.is_planar(body) else sizes[0]
            yield f"grid: cdiv({sizes[-1]}, BLOCK), {rows}"
        else:
            yield f"grid: cdiv({' * '.join(sizes)}, BLOCK)"
        if usage.has_dynamic_shared(body):
            widest = max((each.type.itemsize for each in self.parameters if each.type.is_pointer), default=4)
            yield f"shared: {widest} * BLOCK" + " * BLOCK" * usage.is_planar(body)
        if passed:
            yield f"args: {', '.join(passed)}"


class _ExtensionDraft(_Draft):
    """Of a function that takes PyTorch's tensors, whose types tell neither a dtype nor a shape."""

    def __init__(self, choice: Choice) -> None:
        super().__init__(choice, choice.compiled.functions[0][1:])
        self.add_sizes([self.free("rows"), self.free("cols")])
        count = len(_TENSOR.findall(choice.declaration.result))
        tensors = [each for each in self.parameters if _TENSOR.search(each.declared.text)]
        # One that returns none writes to its last.
        uses = {} if count else {tensors[-1].name: Use.WRITES if tensors[1:] else Use.UPDATES}
        arguments = [
            self._add_tensor(each.name, uses.get(each.name, Use.READS))
            if each in tensors
            else self._add_number(each)
            for each in self.parameters
        ]
        results = ", ".join(self._add_tensor(self.free("result"), Use.WRITES) for _ in range(count))
        call = f"{self.function}({', '.join(arguments)})"
        self.sections["call"].append(f"{results} = {call}" if results else call)

    def _add_tensor(self, name: str, use: Use) -> str:
        floats = Type(Kind.FLOAT, itemsize=4, lanes=1, is_pointer=True, is_const=False)
        return self.add_buffer(_Parameter(name, Declared("", None, None), floats), {use}, self.sizes)

    def _add_number(self, parameter: _Parameter) -> str:
        if not _is_integer(parameter.type):
            return self.add_value(parameter, "call")
        self.sections["let"].append(f"{parameter.name}: 1")
        return parameter.name


def _draft_for(choice: Choice) -> _Draft:
    if choice.declaration.is_kernel:
        return _LaunchDraft(choice)
    takes_tensors = any(_TENSOR.search(each.text) for each in choice.declaration.parameters)
    return _ExtensionDraft(choice) if takes_tensors and choice.is_of_pytorch else _CallDraft(choice)


def _up_to(largest: int, type_: Type | None, headroom: str) -> str:
    bits = 8 * type_.itemsize - (type_.kind is Kind.SIGNED) if type_ else 64
    text = f"2**32 + {largest - 2**32}" if largest >> 32 else str(largest)
    if largest >> bits:
        text = f"2**{bits} - {headroom if bits > 16 else 1}"
    return f"{{min: 1, max: {text}}}"


def _is_aggregate(type_: Type) -> bool:
    return not type_.is_pointer and (type_.dtype is None or type_.lanes > 1)


def _is_integer(type_: Type) -> bool:
    return not type_.is_pointer and type_.kind in (Kind.SIGNED, Kind.UNSIGNED) and type_.lanes == 1


def _yaml(value: object) -> str:
    text = yaml.safe_dump(value, default_flow_style=True, allow_unicode=True, width=math.inf)
    return text.removesuffix("...\n").strip()
