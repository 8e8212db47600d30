"""The rules, spelt out: one `Form` for each full instruction name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from cuda_harness.backends.cpu.translate.rules import COMPARISONS, TABLES

_TYPE = re.compile(r"pred|([bsuf]|bf|tf)\d+(x2)?|e\dm\dx2")
_INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")
_COMBINATIONS = {"": "", ".and": " & {c}", ".or": " | {c}", ".xor": " ^ {c}"}
# No float from integers: nvcc never asks for one, and the hardware's answer is not the manual's.
_SET_RESULTS = {
    "f32": ("f32", "u32", "s32"),
    "f64": ("f32", "u32", "s32"),
    "f16": ("f16", "u16", "u32"),
    "bf16": ("bf16", "u16", "u32"),
    "f16x2": ("f16x2", "u32"),
    "bf16x2": ("bf16x2", "u32"),
}


@dataclass(frozen=True)
class Form:
    name: str
    result: str
    sources: tuple[str, ...]
    template: str
    """With only `{a}` to `{d}` left to fill in."""
    complement: str | None = None
    """For the second result of `setp p|q`."""

    @property
    def flags(self) -> list[str]:
        return self.name.split(".")[1:]

    @property
    def rounding(self) -> str:
        return _rounding(self.flags)


def find(name: str) -> Form | None:
    """Inline assembly may give the modifiers in any order."""
    return forms_of(name.partition(".")[0]).get(_key(name))


def all_forms() -> list[Form]:
    opcodes = dict.fromkeys(name.partition(".")[0] for name in _rules())
    return [form for opcode in (*opcodes, "setp", "set") for form in forms_of(opcode).values()]


@cache
def forms_of(opcode: str) -> dict[tuple[str, ...], Form]:
    if opcode in ("setp", "set"):
        forms = list(_comparisons(opcode))
    else:
        forms = [_form(name, *rule) for name, rule in _rules().items() if name.startswith(opcode + ".")]
    return {_key(form.name): form for form in forms}


def expand(pattern: str) -> list[str]:
    """`a{b,c}` is `ab` and `ac`."""
    if not (match := _INNERMOST_BRACES.search(pattern)):
        return [pattern]
    before, after = pattern[: match.start()], pattern[match.end() :]
    return list(dict.fromkeys(name for part in match[1].split(",") for name in expand(before + part + after)))


def bits_of(type_: str) -> int:
    if type_.endswith("x2"):
        return 2 * bits_of(type_[:-2])
    return {"pred": 1, "e4m3": 8, "e5m2": 8}.get(type_) or int(type_.lstrip("bsuft"))


@cache
def _rules() -> dict[str, tuple[str, str]]:
    return {
        name: (rule, "") if isinstance(rule, str) else rule
        for table in TABLES
        for pattern, rule in table.items()
        for name in expand(pattern)
    }


def _key(name: str) -> tuple[str, ...]:
    return (*sorted(part for part in name.split(".") if not _TYPE.fullmatch(part)), *_types(name))


def _types(name: str) -> list[str]:
    return [part for part in name.split(".") if _TYPE.fullmatch(part)]


def _rounding(flags: Sequence[str]) -> str:
    mode = next((flag for flag in flags if re.fullmatch(r"r[nzmp]i?", flag)), "rn")
    return "ROUND_" + mode.removesuffix("i").upper()


def _form(name: str, template: str, signature: str) -> Form:
    types = _types(name)
    first, last = types[0], types[-1]
    bits = bits_of(last)
    wide = f"{last[0]}{2 * bits}"
    operands = {letter: f"{{{letter}}}" for letter in "abcd" if f"{{{letter}}}" in template}
    meanings = {"T": last, "D": first, "W": wide, "B": f"b{bits_of(first)}"}
    result, *sources = (meanings.get(word, word) for word in signature.split() or "T" * (1 + len(operands)))
    filled = template.format(
        **operands,
        W=wide,
        U=f"u{bits}",
        bits=bits,
        first_bits=bits_of(first),
        signed=int(last[0] == "s"),
        first_signed=int(first[0] == "s"),
        mode=_rounding(name.split(".")),
    )
    return Form(name, result, tuple(sources), filled)


def _comparisons(opcode: str) -> Iterator[Form]:
    for pattern, condition in COMPARISONS.items():
        for suffix in expand(pattern):
            relation, *flags, type_ = suffix.split(".")
            for combination, tail in _COMBINATIONS.items():
                stem = ".".join((opcode, relation + combination, *flags))
                sources = (type_, type_, "pred") if combination else (type_, type_)
                test = f"({condition}){tail}"
                if opcode == "set":
                    yield from _set_forms(stem, sources, test)
                elif "f16" in type_:
                    yield Form(f"{stem}.{type_}", "predx2" if "x2" in type_ else "pred", sources, test)
                else:
                    yield Form(f"{stem}.{type_}", "pred", sources, test, f"!({condition}){tail}")


def _set_forms(stem: str, sources: tuple[str, ...], test: str) -> Iterator[Form]:
    """True is 1.0 in a float, and all ones in an integer."""
    type_ = sources[0]
    for result in _SET_RESULTS.get(type_, ("u32", "s32")):
        written = "u16x2" if result == "u32" and type_.endswith("x2") else result
        yield Form(
            f"{stem}.{result}.{type_}", written, sources, f"({test}) ? {1 if 'f' in result else -1} : 0"
        )
