"""A program's source files, which are compiled apart, and their device code as one module."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from cuda_harness import ptx
from cuda_harness.build.compiled import Compiled, read_ptx
from cuda_harness.build.lexing import COMMENT_OR_STRING
from cuda_harness.build.program import HostFunction, Program

_LONGEST_NAME = 60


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
    # Those with device code first, as they number themselves in the order of their constructors.
    return sorted(units, key=lambda unit: bool(unit.host_language))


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
