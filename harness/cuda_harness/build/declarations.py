"""The functions that a source defines. The text has their parameters' names, the compiler the types."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from cuda_harness.build.compiler import preprocess
from cuda_harness.build.lexing import COMMENT_OR_STRING, after_group, split_list
from cuda_harness.build.program import Program
from cuda_harness.build.toolchain import BASE_ARCH

_GLOBAL = "__harness_global__"
_DEVICE = "__harness_device__"
_ATTRIBUTE = re.compile(r"__attribute__\s*(?=\()")
_STRUCTURE = re.compile(r"\bnamespace\b\s*(?P<namespace>[\w:]*)\s*{|[{};]")
_ENUM = re.compile(r"\benum\s+(?:class\s+|struct\s+)?(\w+)[^{;]*{\s*(\w+)")
_NAME = re.compile(r"[^(;{]*?(?P<name>[\w:]+)\s*(?P<specialised><[^(;{]*>)?\s*(?=\()")
_QUALIFIERS = re.compile(r"\b(?:const|volatile|struct|enum|__restrict(?:__)?)\b")
_TYPE_WORDS = {"bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double"}


@dataclass(frozen=True)
class Declared:
    """A parameter of a function or of a template."""

    text: str
    name: str | None
    default: str | None
    """For an enum among a template's, its first value."""


@dataclass(frozen=True)
class Declaration:
    name: str
    """With its namespaces."""
    template: tuple[Declared, ...]
    parameters: tuple[Declared, ...]
    body: str
    is_kernel: bool
    result: str
    is_qualified: bool
    """It is defined outside its class or namespace."""


def declarations(program: Program) -> list[Declaration]:
    """Of kernels and host functions, outside any class."""
    text = re.sub(rf"{COMMENT_OR_STRING}|^#[^\n]*", " ", preprocess(program, BASE_ARCH), flags=re.S | re.M)
    return list(_scan(_without_attributes(text)))


def _without_attributes(text: str) -> str:
    kept, position = [], 0
    while attribute := _ATTRIBUTE.search(text, position):
        end = after_group(text, attribute.end())
        word = text[attribute.end() : end].strip("() \n")
        kept += [
            text[position : attribute.start()],
            {"global": _GLOBAL, "device": _DEVICE, "shared": "__shared__", "unused": "[[maybe_unused]]"}.get(
                word, ""
            ),
        ]
        position = end
    return " ".join([*kept, text[position:]])


def _scan(text: str) -> Iterator[Declaration]:
    scopes: list[str] = []
    enums: dict[str, str] = {}
    position = 0
    while token := _STRUCTURE.search(text, position):
        head, position = text[position : token.start()], token.end()
        if token["namespace"] is not None or (token[0] == "{" and head.strip() == "extern"):
            scopes.append(token["namespace"] or "")
        elif token[0] == "}":
            del scopes[-1:]
        elif token[0] == "{":
            position = after_group(text, token.start())
            body = text[token.start() : position]
            if enum := _ENUM.search(head + body[:200]) if "(" not in head else None:
                enums[enum[1]] = "::".join(filter(None, [*scopes, *enum.groups()]))
            yield from _function(head, body, scopes, enums)


def _function(head: str, body: str, scopes: list[str], enums: dict[str, str]) -> Iterator[Declaration]:
    """Nothing for a class, an initialiser, a device function or a specialisation."""
    template = ""
    if opening := re.search(r"\btemplate\s*(?=<)", head):
        end = after_group(head, opening.end())
        template, head = head[opening.end() + 1 : end - 1], head[end:]
    name = _NAME.match(head)
    if (
        not name
        or name["specialised"]
        or _DEVICE in head
        or "=" in name[0]
        or (opening and not template.strip())
    ):
        return
    yield Declaration(
        name="::".join(filter(None, [*scopes, name["name"]])),
        template=tuple(
            replace(
                each, default=enums.get(re.split(r"::|\s+", each.text)[-2 if each.name else -1], each.default)
            )
            for each in _parameters(template)
        ),
        parameters=_parameters(head[name.end() + 1 : after_group(head, name.end()) - 1]),
        body=body,
        is_kernel=_GLOBAL in head,
        result=head[: name.start("name")].strip(),
        is_qualified="::" in name["name"],
    )


def _parameters(text: str) -> tuple[Declared, ...]:
    return tuple(_parameter(item) for item in split_list(text) if item != "void")


def _parameter(text: str) -> Declared:
    declarator, _, default = (part.strip() for part in text.partition("="))
    bare = _QUALIFIERS.sub("", re.sub(r"\[.*|\)", "", declarator)).strip()
    named = re.search(r"[\s*&>.](\w+)$", bare)
    return Declared(declarator, named[1] if named and named[1] not in _TYPE_WORDS else None, default or None)
