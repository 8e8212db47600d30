"""A program's source files, which are compiled apart, and their device code as one module."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from cuda_harness import ptx
from cuda_harness.build.compiled import Compiled, read_ptx
from cuda_harness.build.compiler import needs_pytorch
from cuda_harness.build.declarations import declarations
from cuda_harness.build.lexing import COMMENT_OR_STRING
from cuda_harness.build.program import HostFunction, Program
from cuda_harness.build.pytorch.installation import HERE

PYTORCH_STAND_IN = Program(
    HERE / "stand_in.cpp",
    options=("-Xcompiler=-fno-access-control",),
    has_host_code=True,
    is_in_an_extension=True,
)
_LONGEST_NAME = 60
_NOT_FOR_A_CASE = re.compile(r"\b(?:main$|operator$|__|PyInit_|pybind11_|\w*TORCH_LIBRARY_)")


def units_of(program: Program) -> list[Program]:
    """One for each file, with the calls that are best made from there."""
    sources = (program.source, *program.other_sources)
    homes = {call: _home(call, sources) if program.other_sources else sources[0] for call in program.calls}
    units = [
        replace(
            program,
            source=source,
            text=program.text if source == program.source else None,
            other_sources=(),
            calls=tuple(call for call in program.calls if homes[call] == source),
        )
        for source in sources
    ]
    if any(map(needs_pytorch, units)):
        units = [*map(_in_an_extension, units), PYTORCH_STAND_IN]
    # Those with device code first, as they number themselves in the order of their constructors.
    return sorted(units, key=lambda unit: bool(unit.host_language))


def _in_an_extension(unit: Program) -> Program:
    """No call shapes its build, but for one that needs a template instantiated."""
    instances = sorted({call.name for call in unit.calls if "<" in call.name})
    offers = tuple(instances) if needs_pytorch(unit) and not _is_on_the_stable_abi(unit) else None
    return replace(unit, calls=(), is_in_an_extension=True, offers=offers)


def _is_on_the_stable_abi(unit: Program) -> bool:
    """Such a file may not include ATen."""
    return any(re.search("TORCH_STABLE_ONLY|TORCH_TARGET_VERSION", each) for each in unit.options)


def with_its_functions(unit: Program) -> Program:
    """Offering all that it defines. Finding them takes a run of the preprocessor."""
    if unit.offers is None:
        return unit
    names = (
        each.name
        for each in declarations(unit)
        if not (each.is_kernel or each.template or each.is_qualified or _NOT_FOR_A_CASE.search(each.name))
    )
    return replace(unit, offers=(*unit.offers, *dict.fromkeys(names)))


def renamings(units: Sequence[Compiled]) -> list[dict[str, str]]:
    """For each unit, new names for what an earlier one defines too, as static functions and strings may."""
    taken: set[str] = set()
    found = []
    for number, unit in enumerate(units):
        module = unit.module()
        defined = {name for name, function in module.functions.items() if function.body is not None}
        defined.update(name for name, variable in module.variables.items() if variable.linkage != "extern")
        found.append({name: f"{name}$unit{number}" for name in defined & taken})
        taken |= defined
    return found


def renamed_ptx(unit: Compiled, names: dict[str, str]) -> str:
    text = read_ptx(unit.folder)
    return re.sub(r'"[^"\n]*"|[\w$]+', lambda word: names.get(word[0], word[0]), text) if names else text


def kernel_names(entries: Sequence[str]) -> dict[str, str]:
    """A short name for each entry. Two builds of one program agree on them, unlike on mangled names."""
    full = dict(zip(entries, ptx.demangled(entries), strict=True))
    seen: Counter[str] = Counter()
    names = {}
    for entry in sorted(entries, key=full.__getitem__):
        name = _without_signature(full[entry])
        seen[name] += 1
        names[entry] = name + f" #{seen[name]}" * (seen[name] > 1)
    return names


def _without_signature(declaration: str) -> str:
    text, depth = declaration.replace("(anonymous namespace)::", "").removeprefix("void "), 0
    for position, character in enumerate(text):
        if character == "(" and not depth:
            text = text[:position]
            break
        depth += (character == "<") - (character == ">")
    name, bracket, _ = text.partition("<")
    # Libraries nest their kernels in namespaces that carry their version and the architecture.
    first, *inner = name.split("::")
    short = f"{first}::{inner[-1]}" if inner else name
    arguments = text[len(name) :]
    return short + (arguments if len(short + arguments) <= _LONGEST_NAME else "<...>" * len(bracket))


def _home(call: HostFunction, sources: Sequence[Path]) -> Path:
    """A static function or a template can be called only where it is defined."""
    name = re.escape(call.name.partition("<")[0].rpartition("::")[2].strip())
    texts = {
        each: re.sub(COMMENT_OR_STRING, " ", each.read_text("utf-8", "replace"), flags=re.S)
        for each in sources
    }
    for pattern in (rf"\b{name}\s*\([^;{{}}]*\)[\s\w]*{{", rf"\b{name}\b"):
        if found := [source for source in sources if re.search(pattern, texts[source])]:
            return found[0]
    return sources[0]
