"""Which loads get the inline check of runtime/tiles.h. The choice affects nothing but speed."""

from collections.abc import Iterator
from typing import NamedTuple

from cuda_harness.backends.cpu.translate.layout import Layout
from cuda_harness.ptx.dataflow import Provenance
from cuda_harness.ptx.flow import loops
from cuda_harness.ptx.ir import Address, Function, Instruction, Register, Symbol

_LOADS_IN_ANY_PROGRAM, _INSTRUCTIONS_FOR_ANOTHER = 2, 300
"""An inline check is slow to compile, so a program gets them in proportion to its size."""


class _Candidate(NamedTuple):
    loop_depth: int
    function: str
    load: Instruction
    region: int


def choose_tile_loads(layout: Layout) -> dict[str, dict[Instruction, int]]:
    """For each function, the region that each chosen load probably reads. Inner loops come first."""
    functions = layout.functions.values()
    size = sum(1 for function in functions for _ in function.instructions)
    candidates = [candidate for function in functions for candidate in _candidates(layout, function)]
    candidates.sort(key=lambda candidate: -candidate.loop_depth)
    chosen: dict[str, dict[Instruction, int]] = {function.name: {} for function in functions}
    for candidate in candidates[: _LOADS_IN_ANY_PROGRAM + size // _INSTRUCTIONS_FOR_ANOTHER]:
        chosen[candidate.function][candidate.load] = candidate.region
    return chosen


def _candidates(layout: Layout, function: Function) -> Iterator[_Candidate]:
    if not (ranges := loops(function).values()):
        return
    provenance = Provenance(function)
    for position, statement in enumerate(function.body or ()):
        match statement:
            case Instruction("ld", modifiers, [_, Address(Register(base)), *_]):
                depth = sum(position in loop for loop in ranges)
                origins = (
                    each.name for each in provenance.possible_origins(base) if isinstance(each, Symbol)
                )
                regions = [layout.regions[name] for name in origins if layout.is_shared(name)]
                if depth and regions and "volatile" not in modifiers:
                    yield _Candidate(depth, function.name, statement, max(regions))
