"""Which kernel is meant, and with which template arguments."""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from cuda_harness.build import Kernel, Program, UnknownName, compile_ptx
from cuda_harness.build.declarations import Declaration, Declared, declarations
from cuda_harness.build.lexing import split_list
from cuda_harness.build.toolchain import BASE_ARCH
from cuda_harness.draft.usage import usual_block
from cuda_harness.errors import CaseError
from cuda_harness.spec.span import did_you_mean, shown

_BLOCK_LIKE = re.compile(r"block|thread|tile|^bs$|^nt$", re.I)


@dataclass(frozen=True)
class Choice:
    declaration: Declaration
    arguments: tuple[str, ...]
    """Of the template."""
    block_at: int | None
    """The position of the one that seems to be the block's size."""
    kernel: Kernel
    is_alone: bool
    """The source has no other kernel."""


def choose_kernel(program: Program, wanted: str | None) -> Choice:
    found = declarations(program)
    name, _, given = (wanted or "").strip().partition("<")
    declaration = _named(found, name.strip(), program)
    guesses = (_guess(parameter, declaration) for parameter in declaration.template)
    arguments = tuple(split_list(given.removesuffix(">")) if given else guesses)
    instance = declaration.name + (f"<{', '.join(arguments)}>" if arguments else "")
    try:
        kernel = compile_ptx(replace(program, kernels=(instance,)), BASE_ARCH, debug=True).kernels[instance]
    except CaseError as error:
        if given or not arguments:
            raise
        cause = error.problem if isinstance(error, UnknownName) else error
        template = ", ".join(parameter.text for parameter in declaration.template)
        hint = f"That was with the guess {instance}. Name the kernel as '{declaration.name}<{template}>'."
        raise CaseError(f"{cause}\n\n{hint}") from None
    pairs = enumerate(zip(declaration.template, arguments, strict=False))
    blocks = (at for at, (each, value) in pairs if value.isdecimal() and _BLOCK_LIKE.search(each.name or ""))
    return Choice(declaration, arguments, next(blocks, None), kernel, len(found) == 1)


def _named(found: list[Declaration], name: str, program: Program) -> Declaration:
    source, names = shown(program.source), list(dict.fromkeys(each.name for each in found))
    if not found:
        raise CaseError(f"{source} defines no __global__ function. Does it need a macro (-D NAME)?")
    exact = [each for each in found if each.name == name.removeprefix("::")]
    matches = exact or [each for each in found if not name or each.name.endswith(f"::{name}")]
    if not matches:
        raise CaseError(
            f"{source} has no kernel {name}. {did_you_mean(name, names)}It has {', '.join(names)}."
        )
    if len(choices := dict.fromkeys(each.name for each in matches)) > 1:
        raise CaseError(f"{source} has several kernels. Name one after the file: {', '.join(choices)}")
    return matches[0]


def _guess(parameter: Declared, declaration: Declaration) -> str:
    if parameter.text.startswith(("class", "typename")):
        return "float" if parameter.default is None else parameter.default
    if parameter.default and re.fullmatch(r"\d+|true|false", parameter.default):
        return parameter.default
    if "bool" in parameter.text.split():
        return "false"
    return str(usual_block(declaration.body)) if _BLOCK_LIKE.search(parameter.name or "") else "4"
