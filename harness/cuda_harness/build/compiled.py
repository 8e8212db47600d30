"""The result of a compile, and how it is read from the PTX."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Self

from cuda_harness import ptx
from cuda_harness.build.cache import digest
from cuda_harness.build.program import Program
from cuda_harness.build.signature import Kind, Parameter, Type
from cuda_harness.errors import CaseError
from cuda_harness.ptx.ir import Function, Immediate, Module, Symbol, Variable

PTX_FILE, CUBIN_FILE, OBJECT_FILE, LIBRARY_FILE = "kernel.ptx", "kernel.cubin", "kernel.o", "host.so"
_BYTES = Type(Kind.STRUCT, itemsize=0, lanes=1, is_pointer=False, is_const=False)
_USAGE = re.compile(r"entry function '(\S+)'.*?Used (\d+) registers(?:[^\n]*? (\d+) bytes smem)?", re.S)


class Locals(Enum):
    """How a function's local variables are laid out."""

    IN_ONE_ARRAY = auto()
    USERS_SEPARATE = auto()
    ALL_SEPARATE = auto()


@dataclass(frozen=True)
class Kernel:
    entry: str
    """The mangled name. It holds for this compile alone: anonymous namespaces differ in each."""
    parameters: tuple[Parameter, ...]
    shared_arrays: tuple[int, ...]
    """The bytes of each static one."""
    max_threads: int | None
    """From `__launch_bounds__`."""
    registers: int = 0
    static_shared: int = 0
    """These two are known where `ptxas` has reported them."""
    cluster: tuple[int, int, int] | None = None
    """From `__cluster_dims__`."""

    @property
    def parameter_bytes(self) -> int:
        return max((parameter.offset + parameter.nbytes for parameter in self.parameters), default=0)


@dataclass(frozen=True)
class DeviceVariable:
    name: str
    nbytes: int
    type: Type
    """Of one element."""


@dataclass(frozen=True)
class HostCode:
    imports: tuple[str, ...]
    """The functions that its library calls and nothing defines."""
    renamings: tuple[dict[str, str], ...]
    """For each source file, the kernels and variables that have another name here than it registers."""
    is_shipped: bool
    """It runs on NVIDIA's runtime."""
    is_extension: bool
    """Of PyTorch."""


@dataclass(frozen=True)
class Compiled:
    folder: Path
    digest: str
    """Of the PTX."""
    library_dirs: tuple[str, ...]
    kernels: dict[str, Kernel]
    symbols: dict[str, DeviceVariable]
    mutable_variables: tuple[str, ...]
    """The mangled names of the `__device__` variables that the kernels can reach."""
    host_code: HostCode | None = None
    functions: tuple[tuple[Type, ...], ...] = ()
    """For each of the program's, the type of its result and then those of its parameters."""

    @cached_property
    def shared_arrays(self) -> tuple[int, ...]:
        return tuple(nbytes for kernel in self.kernels.values() for nbytes in kernel.shared_arrays)

    def module(self, locals_: Locals = Locals.IN_ONE_ARRAY) -> Module:
        files = sorted(self.folder.glob("*.ptx"))
        first, *others = (self._parse(read_ptx(self.folder, file.name), locals_) for file in files)
        for other in others:
            first.variables |= other.variables
            first.functions |= {
                n: f for n, f in other.functions.items() if f.body or n not in first.functions
            }
        return first

    def _parse(self, text: str, locals_: Locals) -> Module:
        module = ptx.parse(text, self.library_dirs)
        if locals_ is not Locals.IN_ONE_ARRAY:
            ptx.separate_locals(module, text, self.library_dirs, locals_ is Locals.ALL_SEPARATE)
        return module

    @classmethod
    def describe(
        cls, program: Program, text: str, output: str, folder: Path, library_dirs: tuple[str, ...]
    ) -> Self:
        """`text` is the PTX, and `output` what nvcc printed."""
        usage = {
            entry: (int(registers), int(shared or 0)) for entry, registers, shared in _USAGE.findall(output)
        }
        module = ptx.parse(text)
        kernels = {name: _kernel(module, number, name, usage) for number, name in enumerate(program.kernels)}
        symbols = {name: _variable(module, number, name) for number, name in enumerate(program.symbols)}
        if program.has_host_code:  # It may launch any kernel, and copy to any variable.
            entries = (
                function for function in module.functions.values() if function.is_kernel and function.body
            )
            kernels = {
                each.name: _described(module, each, [_BYTES] * len(each.parameters), usage)
                for each in entries
            }
            symbols |= {
                each.name: DeviceVariable(each.name, each.nbytes, _BYTES)
                for each in _copyable(module, kernels)
            }
        mutable = {
            variable.name
            for kernel in kernels.values()
            for variable in ptx.referenced_variables(module, kernel.entry)
            if variable.space == "global" and not is_literal(variable.name)
        }
        functions = tuple(
            tuple(_types(module, f"__harness_types_{n}")) for n in range(len(program.functions))
        )
        return cls(
            folder, digest([text]), library_dirs, kernels, symbols, tuple(sorted(mutable)), None, functions
        )


def read_ptx(folder: Path, name: str = PTX_FILE) -> str:
    return (folder / name).read_text("utf-8", errors="surrogateescape")


def is_literal(variable: str) -> bool:
    """Whether the compiler made this variable for a string or another constant."""
    return variable.startswith(("$", "__unnamed"))


def _kernel(module: Module, number: int, name: str, usage: dict[str, tuple[int, int]]) -> Kernel:
    entry = _target(module, f"__harness_kernel_{number}")
    function = module.functions.get(entry)
    if function is None or not function.is_kernel:
        raise CaseError(f"{name} is not a kernel: it is not declared __global__")
    return _described(module, function, _types(module, f"__harness_signature_{number}"), usage)


def _described(
    module: Module, function: Function, types: list[Type], usage: dict[str, tuple[int, int]]
) -> Kernel:
    entry, parameters, offset = function.name, [], 0
    for variable, type_ in zip(function.parameters, types, strict=True):
        offset += -offset % variable.align
        parameters.append(Parameter(type_, offset, variable.nbytes))
        offset += variable.nbytes
    shared = [v.nbytes for v in ptx.referenced_variables(module, entry) if v.space == "shared" and v.nbytes]
    bound, cluster = _extents(function, "maxntid|reqntid"), _extents(function, "reqnctapercluster")
    registers, static_shared = usage.get(entry, (0, 0))
    return Kernel(
        entry,
        tuple(parameters),
        tuple(shared),
        prod(bound) if bound else None,
        registers,
        static_shared,
        cluster,
    )


def _extents(function: Function, directive: str) -> tuple[int, int, int] | None:
    if not (given := re.search(rf"\.(?:{directive}) ([\d, ]+)", function.directives)):
        return None
    x, y, z, *_ = *map(int, given[1].split(",")), 1, 1
    return x, y, z


def _copyable(module: Module, kernels: dict[str, Kernel]) -> Iterator[Variable]:
    """Less the dozens of empty objects that Thrust declares."""
    used = {
        each.name for kernel in kernels.values() for each in ptx.referenced_variables(module, kernel.entry)
    }
    for variable in module.variables.values():
        is_own = (
            variable.space != "shared" and not is_literal(variable.name) and "__harness" not in variable.name
        )
        if is_own and (variable.nbytes > 1 or variable.name in used):
            yield variable


def _variable(module: Module, number: int, name: str) -> DeviceVariable:
    variable = module.variables.get(_target(module, f"__harness_symbol_{number}"))
    if variable is None:
        raise CaseError(f"{name} is not a __constant__ or __device__ variable")
    return DeviceVariable(variable.name, variable.nbytes, _types(module, f"__harness_type_{number}")[0])


def _target(module: Module, pointer: str) -> str:
    return next((item.name for item in module.variables[pointer].initializer if isinstance(item, Symbol)), "")


def _types(module: Module, name: str) -> list[Type]:
    variable = module.variables[name]
    values = [int(item.value) for item in variable.initializer if isinstance(item, Immediate)]
    if variable.type.endswith("8"):
        values = [int.from_bytes(bytes(values[at : at + 8]), "little") for at in range(0, variable.nbytes, 8)]
    return [Type.decode(code) for code in values[1:]]
