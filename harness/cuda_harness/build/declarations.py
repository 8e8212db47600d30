"""The kernels that a source defines. Only the text has their parameters' names; the compiler gives types."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cuda_harness.build.compiler import preprocess
from cuda_harness.build.lexing import COMMENT_OR_STRING, after_group, split_list
from cuda_harness.build.program import Program
from cuda_harness.build.toolchain import BASE_ARCH

_GLOBAL = "__harness_global__"
_ATTRIBUTE = re.compile(r"__attribute__\s*(?=\()")
_STRUCTURE = re.compile(rf"\bnamespace\b\s*(?P<namespace>[\w:]*)\s*{{|[{{}};]|{_GLOBAL}")
_NAME = re.compile(r"[^(;{]*?(?P<name>[\w:]+)\s*(?P<specialised><[^(;{]*>)?\s*(?=\()")
_BODY = re.compile(r"[^;{]*(?={)")
_QUALIFIERS = re.compile(r"\b(?:const|volatile|struct|enum|__restrict(?:__)?)\b")
_TYPE_WORDS = {"bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double"}


@dataclass(frozen=True)
class Declared:
    """A parameter of a kernel or of a template."""

    text: str
    name: str | None
    default: str | None


@dataclass(frozen=True)
class Declaration:
    name: str
    """With its namespaces."""
    template: tuple[Declared, ...]
    parameters: tuple[Declared, ...]
    body: str


def declarations(program: Program) -> list[Declaration]:
    text = re.sub(rf"{COMMENT_OR_STRING}|^#[^\n]*", " ", preprocess(program, BASE_ARCH), flags=re.S | re.M)
    return list(_scan(_without_attributes(text)))


def _without_attributes(text: str) -> str:
    kept, position = [], 0
    while attribute := _ATTRIBUTE.search(text, position):
        end = after_group(text, attribute.end())
        word = text[attribute.end() : end].strip("() \n")
        kept += [
            text[position : attribute.start()],
            {"global": _GLOBAL, "shared": "__shared__"}.get(word, ""),
        ]
        position = end
    return " ".join([*kept, text[position:]])


def _scan(text: str) -> Iterator[Declaration]:
    scopes: list[str] = []
    statement = 0
    for token in _STRUCTURE.finditer(text):
        if token[0] == _GLOBAL:
            yield from _kernel(text, text[statement : token.start()], token.end(), scopes)
            continue
        statement = token.end()
        if token[0].endswith("{"):
            scopes.append(token["namespace"] or "")
        elif token[0] == "}":
            del scopes[-1:]


def _kernel(text: str, head: str, start: int, scopes: list[str]) -> Iterator[Declaration]:
    """Nothing for a prototype, an instantiation or a specialisation."""
    if not (name := _NAME.match(text, start)) or name["specialised"]:
        return
    end = after_group(text, name.end())
    if not (body := _BODY.match(text, end)):
        return
    template = ""
    if opening := re.search(r"\btemplate\s*(?=<)", head):
        template = head[opening.end() + 1 : head.rindex(">")]
        if not template.strip():
            return
    yield Declaration(
        name="::".join(filter(None, [*scopes, name["name"]])),
        template=_parameters(template),
        parameters=_parameters(text[name.end() + 1 : end - 1]),
        body=text[body.end() : after_group(text, body.end())],
    )


def _parameters(text: str) -> tuple[Declared, ...]:
    return tuple(_parameter(item) for item in split_list(text) if item != "void")


def _parameter(text: str) -> Declared:
    declarator, _, default = (part.strip() for part in text.partition("="))
    bare = _QUALIFIERS.sub("", re.sub(r"\[.*|\)", "", declarator)).strip()
    named = re.search(r"[\s*&>.](\w+)$", bare)
    return Declared(declarator, named[1] if named and named[1] not in _TYPE_WORDS else None, default or None)
