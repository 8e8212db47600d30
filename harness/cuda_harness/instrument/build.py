"""Instrumenting a whole module and assembling it, through the cache."""

from dataclasses import dataclass, replace
from pathlib import Path

from cuda_harness import ptx
from cuda_harness.build import Compiled, cache
from cuda_harness.build.compiled import Locals, read_ptx
from cuda_harness.build.toolchain import run_tool, toolchain
from cuda_harness.errors import Unsupported
from cuda_harness.findings import Location
from cuda_harness.instrument.arrays import Arrays
from cuda_harness.instrument.locating import REPLACEMENTS, SITE_PARAMETER, Context, LocatingRewriter
from cuda_harness.instrument.screening import ScreeningRewriter
from cuda_harness.instrument.tags import LINE_MARKS_NAME, STATE
from cuda_harness.ptx.flow import source_lines
from cuda_harness.ptx.forwarding import forward_pointers
from cuda_harness.ptx.inlining import inline_small_functions
from cuda_harness.ptx.ir import Module, Symbol, SymbolByte, Variable

_CHECKS = Path(__file__).with_name("checks.cu")
_CONSTANT_BYTES = 64 << 10
_MOST_TO_SCREEN = 6 << 20
"""Bytes of PTX."""


@dataclass(frozen=True)
class TaggedArray:
    id: int
    name: str
    """Mangled."""
    label: str
    nbytes: int


@dataclass(frozen=True)
class CheckedBuild:
    is_screening: bool
    sites: list[Location | None]
    variables: list[TaggedArray]
    shared_arrays: list[TaggedArray]
    shared_offsets: dict[str, dict[int, int]]
    """For each kernel, by its mangled name, and each id."""
    source_lines: list[Location]
    cubin: bytes = b""


def checked_build(debug: Compiled, arch: str, screening: bool, registers: int = 64) -> CheckedBuild:
    def produce(folder: Path) -> None:
        entries = [kernel.entry for kernel in debug.kernels.values()]
        module = debug.module(Locals.ALL_SEPARATE if screening else Locals.IN_ONE_ARRAY)
        build = _instrument(module, entries, screening)
        _link(module, _checks(arch))
        cubin = _assemble(ptx.render(module), arch, registers, folder)
        cache.store(folder, replace(build, cubin=cubin))

    if screening and sum(file.stat().st_size for file in debug.folder.glob("*.ptx")) > _MOST_TO_SCREEN:
        raise Unsupported("the screening build would take longer to make than it could save")
    code = cache.code_digest("instrument", "ptx")
    folder = cache.cached(["checked", debug.digest, arch, screening, registers, toolchain(), code], produce)
    return cache.load(folder, CheckedBuild)


def _instrument(module: Module, entries: list[str], screening: bool) -> CheckedBuild:
    """In place."""
    arrays = Arrays.of(module, entries)
    offsets = {entry: arrays.shared_offsets(module, entry) for entry in entries}
    lines = source_lines(module)
    _drop_unreachable(module, entries)
    if screening:
        _simplify(module, entries)
    sites: dict[Location | None, int] = {None: 0}
    context = Context(
        arrays,
        moved=_make_room_for_the_state(module, arrays),
        takes_site=_add_site_parameters(module),
        number_site=lambda at: sites.setdefault(at, len(sites)),
        shared_offsets=offsets,
        has_frames=any(each.space == "local" for f in module.functions.values() for each in f.variables),
    )
    for function in module.functions.values():
        if function.body is not None:
            (ScreeningRewriter if screening else LocatingRewriter)(function, context).rewrite()
        elif function.name not in (*REPLACEMENTS, "malloc", "free"):
            raise Unsupported(f"a call of {ptx.display_name(function.name)} cannot be bounds-checked")
    module.variables[LINE_MARKS_NAME] = Variable(
        LINE_MARKS_NAME, "global", "b8", 1, len(sites), (), "visible"
    )
    tagged = [
        TaggedArray(arrays.ids[n], n, ptx.display_name(n), v.nbytes) for n, v in arrays.variables.items()
    ]
    return CheckedBuild(
        is_screening=screening,
        sites=list(sites),
        variables=[array for array in tagged if not arrays.is_shared(array.name)],
        shared_arrays=[array for array in tagged if arrays.is_shared(array.name)],
        shared_offsets=offsets,
        source_lines=lines,
    )


def _simplify(module: Module, entries: list[str]) -> None:
    """Unlike a compiler's optimiser, this keeps every access that could be bad."""
    inline_small_functions(module)
    _drop_unreachable(module, entries)
    forward_pointers(module)


def _drop_unreachable(module: Module, entries: list[str]) -> None:
    """Shared arrays go too, as the arena replaces them. Other variables become visible to the host."""
    functions = {function.name for entry in entries for function in ptx.reachable(module, entry)}
    variables = {variable.name for entry in entries for variable in ptx.referenced_variables(module, entry)}
    module.functions = {name: function for name, function in module.functions.items() if name in functions}
    module.variables = {
        name: replace(variable, linkage=variable.linkage or "visible")
        for name, variable in module.variables.items()
        if name in variables and variable.space != "shared"
    }


def _make_room_for_the_state(module: Module, arrays: Arrays) -> set[str]:
    """Where constant memory cannot hold it too, the user's arrays move to global memory. Returns those."""
    constants = [variable for variable in module.variables.values() if variable.space == "const"]
    if sum(variable.nbytes + variable.align for variable in constants) + STATE.itemsize <= _CONSTANT_BYTES:
        return set()
    moved = {each.name: replace(each, space="global") for each in constants if each.name in arrays.ids}
    module.variables |= moved
    return set(moved)


def _add_site_parameters(module: Module) -> set[str]:
    """A function that is called through a pointer must keep its signature."""
    initial = (item for variable in module.variables.values() for item in variable.initializer)
    mentioned = [item.symbol if isinstance(item, SymbolByte) else item for item in initial]
    instructions = (each for function in module.functions.values() for each in function.instructions)
    operands = (operand for each in instructions if each.opcode != "call" for operand in each.operands)
    pointed_at = {item.name for item in (*mentioned, *operands) if isinstance(item, Symbol)}
    changed = set()
    for name, function in module.functions.items():
        if function.body is not None and not function.is_kernel and name not in pointed_at:
            function.parameters.append(SITE_PARAMETER)
            changed.add(name)
    return changed


def _checks(arch: str) -> Module:
    def produce(folder: Path) -> None:
        flags = ["-ptx", f"-arch=compute_{arch}", "--keep-device-functions", "-o", f"{folder}/kernel.ptx"]
        if (result := run_tool(toolchain().nvcc, *flags, _CHECKS)).returncode:
            raise Unsupported(f"the bounds checks do not compile: {result.stdout.strip()}")

    folder = cache.cached(["checks", arch, toolchain(), _CHECKS.read_bytes()], produce)
    return ptx.parse(read_ptx(folder).replace("__harness_vprintf", "vprintf"))


def _link(module: Module, library: Module) -> None:
    module.variables |= library.variables
    module.functions = library.functions | module.functions


def _assemble(text: str, arch: str, registers: int, folder: Path) -> bytes:
    source, cubin = folder / "checked.ptx", folder / "checked.cubin"
    source.write_text(text, "utf-8")
    # With its lines the cubin keeps its PTX, for debuggers and for the stand-in GPU of our tests.
    flags = ["-cubin", "-lineinfo", f"-arch=sm_{arch}", f"--maxrregcount={registers}"]
    result = run_tool(toolchain().nvcc, *flags, source, "-o", cubin)
    if result.returncode:
        raise Unsupported(f"the bounds-checked build does not assemble: {result.stdout.strip()[:400]}")
    return cubin.read_bytes()
