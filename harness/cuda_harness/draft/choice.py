"""Which kernel or launcher is meant, and with which template arguments."""

import re
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from cuda_harness.build import Compiled, Program, UnknownName, compile_ptx
from cuda_harness.build.compiler import needs_pytorch
from cuda_harness.build.declarations import Declaration, Declared, declarations
from cuda_harness.build.lexing import split_list
from cuda_harness.build.toolchain import BASE_ARCH
from cuda_harness.draft.launchers import launchers_of
from cuda_harness.draft.usage import usual_block
from cuda_harness.errors import CaseError
from cuda_harness.spec.span import did_you_mean, shown

BLOCK_LIKE = re.compile(r"block|thread|tile|^bs$|^nt$", re.I)


@dataclass(frozen=True)
class Choice:
    declaration: Declaration
    arguments: tuple[str, ...]
    """Of the template."""
    block_at: int | None
    """The position of the one that seems to be the block's size."""
    compiled: Compiled
    is_alone: bool
    """The source has nothing else that a case could be for."""
    is_of_pytorch: bool


def choose_function(program: Program, wanted: str | None) -> Choice:
    """A kernel's launcher, where it has just one that can be called. Otherwise the kernel."""
    found = declarations(program)
    name, _, given = (wanted or "").strip().partition("<")
    kernels, launchers = [each for each in found if each.is_kernel], launchers_of(None, found)
    is_alone = len(launchers) == 1 or len(kernels) == 1
    if not name and len(launchers) == 1:
        with suppress(CaseError):
            return _instantiated(launchers[0], given, program, is_alone)
    others = [each for each in found if each.name.rpartition("::")[2] == name.strip().rpartition("::")[2]]
    declaration = _named(
        [*kernels, *launchers, *others] if name else kernels or launchers, name.strip(), program
    )
    if declaration.is_kernel and not given and len(its := launchers_of(declaration, found)) == 1:
        with suppress(CaseError):
            return _instantiated(its[0], "", program, is_alone)
    return _instantiated(declaration, given, program, len(kernels) == 1)


def _instantiated(declaration: Declaration, given: str, program: Program, is_alone: bool) -> Choice:
    guesses = (_guess(parameter, declaration) for parameter in declaration.template)
    arguments = tuple(split_list(given.removesuffix(">")) if given else guesses)
    instance = declaration.name + (f"<{', '.join(arguments)}>" if arguments else "")
    if declaration.is_kernel:
        program = replace(program, kernels=(instance,))
    else:
        program = replace(program, functions=(instance,), has_host_code=True)
    try:
        compiled = compile_ptx(program, BASE_ARCH, debug=False)
    except CaseError as error:
        if given or not arguments:
            raise CaseError(str(error)) from None
        cause = error.problem if isinstance(error, UnknownName) else error
        template = ", ".join(parameter.text for parameter in declaration.template)
        hint = f"That was with the guess {instance}. Name it as '{declaration.name}<{template}>'."
        raise CaseError(f"{cause}\n\n{hint}") from None
    pairs = enumerate(zip(declaration.template, arguments, strict=False))
    blocks = (at for at, (each, value) in pairs if value.isdecimal() and BLOCK_LIKE.search(each.name or ""))
    return Choice(declaration, arguments, next(blocks, None), compiled, is_alone, needs_pytorch(program))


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
    if parameter.default and re.fullmatch(r"\d+|true|false|\w+(::\w+)+", parameter.default):
        return parameter.default
    if "bool" in parameter.text.split():
        return "false"
    return str(usual_block(declaration.body)) if BLOCK_LIKE.search(parameter.name or "") else "4"
