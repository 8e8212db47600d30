"""Host functions that launch kernels, and what becomes of their pointers."""

import re
from collections.abc import Iterator, Sequence

from cuda_harness.build import Compiled
from cuda_harness.build.declarations import Declaration
from cuda_harness.build.lexing import after_group, split_list
from cuda_harness.draft.usage import Use, uses_of_parameters
from cuda_harness.ptx import demangled

_LAUNCH = re.compile(r"(\w+)\s*(?:<[^;]*?>)?\s*<<<[^;]*?>>>\s*(?=\()")
_COPY = re.compile(r"\bcudaMem(cpy|set)(2D)?(?:Async|ToSymbol)?\w*\s*(?=\()")
_BRINGS_DATA = re.compile(r"[*\[]|\b(?:torch|at)\s*::\s*Tensor\b")
_STARTS_WORK = re.compile(r"<<<|\bcudaLaunch|\bcub\s*::\s*Device|\bthrust\s*::")


def launchers_of(kernel: Declaration | None, functions: Sequence[Declaration]) -> list[Declaration]:
    """Those that a case can give data to, less those that another of them calls. None is any kernel."""
    hosts = [each for each in functions if not each.is_kernel and each.name != "main"]
    found = [
        each for each in hosts if _STARTS_WORK.search(each.body) and (not kernel or _mentions(each, kernel))
    ]
    while callers := [each for each in hosts if each not in found and any(_mentions(each, f) for f in found)]:
        found += callers
    usable = [each for each in found if any(_BRINGS_DATA.search(part.text) for part in each.parameters)]
    usable = [
        each for each in usable if not any(re.search(r"\bargv\b", part.text) for part in each.parameters)
    ]
    direct = [
        each
        for each in usable
        if not any(_mentions(each, other) for other in usable if other.name != each.name)
    ]
    return direct or usable


class PointerUses:
    def __init__(self, launcher: Declaration, compiled: Compiled) -> None:
        self._body = launcher.body
        functions, entries = compiled.module().functions, [each.entry for each in compiled.kernels.values()]
        self._kernels = [
            (name, uses_of_parameters(functions[entry]))
            for entry, name in zip(entries, demangled(entries), strict=True)
        ]

    def is_on_the_host(self, name: str) -> bool:
        if any(True for _ in self._in_kernels(name)):
            return False
        copied = any(is_on_the_host for _, is_on_the_host in self._in_copies(name))
        return copied or bool(re.search(rf"(?<![&\w.]){name}\s*\[|[;{{}}]\s*\*\s*{name}\b", self._body))

    def uses(self, name: str) -> set[Use]:
        in_copies = {use for use, _ in self._in_copies(name)}
        # What a memset or a copy has filled needs no fill from the case.
        return in_copies or {use for uses in self._in_kernels(name) for use in uses}

    def _in_kernels(self, name: str) -> Iterator[set[Use]]:
        for launch in _LAUNCH.finditer(self._body):
            for position, argument in enumerate(self._arguments(launch)):
                for kernel, uses in self._kernels if _is_made_from(argument, name) else ():
                    if re.search(rf"\b{launch[1]}\b", kernel):
                        yield from uses[position : position + 1]

    def _in_copies(self, name: str) -> Iterator[tuple[Use, bool]]:
        for copy in _COPY.finditer(self._body):
            arguments = self._arguments(copy)
            text = " ".join(arguments)
            if _is_made_from(arguments[0], name):
                yield Use.WRITES, "DeviceToHost" in text
            elif copy[1] == "cpy" and any(_is_made_from(each, name) for each in arguments[1:3]):
                yield Use.READS, "HostToDevice" in text or "ToSymbol" in copy[0]

    def _arguments(self, call: re.Match[str]) -> list[str]:
        return split_list(
            self._body[call.end() + 1 : after_group(self._body, call.end()) - 1].replace("->", ".")
        ) or [""]


def _mentions(function: Declaration, other: Declaration) -> bool:
    return bool(re.search(rf"\b{other.name.rpartition('::')[2]}\b", function.body))


def _is_made_from(argument: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){name}\b", argument))
