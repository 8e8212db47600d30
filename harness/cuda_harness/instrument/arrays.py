"""Numbering a module's arrays, and laying out each kernel's shared memory."""

from dataclasses import dataclass
from typing import Self

from cuda_harness import ptx
from cuda_harness.build.compiled import is_literal
from cuda_harness.errors import Unsupported
from cuda_harness.instrument.tags import GLOBAL_SHIFT, MOST_IDS, SHARED_SHIFT, SHARED_SINK_BYTES, SHARED_TAG
from cuda_harness.ptx.ir import Module, Variable

DYNAMIC_ID = 1
_SHARED_ALIGNMENT = 32
"""Kernels read `float` arrays as `float4`, or into fragments, and ptxas happens to place them so."""


@dataclass(frozen=True)
class Arrays:
    variables: dict[str, Variable]
    ids: dict[str, int]
    """Shared arrays have a series of their own."""

    @classmethod
    def of(cls, module: Module, entries: list[str]) -> Self:
        found = (variable for entry in entries for variable in ptx.referenced_variables(module, entry))
        variables = {variable.name: variable for variable in found if not is_literal(variable.name)}
        shared = [name for name, variable in variables.items() if variable.space == "shared"]
        static = [name for name in shared if variables[name].nbytes]
        ids = dict.fromkeys(shared, DYNAMIC_ID) | {name: n for n, name in enumerate(static, DYNAMIC_ID + 1)}
        ids |= {name: n for n, name in enumerate((name for name in variables if name not in shared), 1)}
        if max(ids.values(), default=0) > MOST_IDS:
            raise Unsupported(f"the kernels use more than {MOST_IDS} arrays, which is too many to tag")
        return cls(variables, ids)

    def is_shared(self, name: str) -> bool:
        return name in self.variables and self.variables[name].space == "shared"

    def address(self, name: str) -> int:
        """In the variable's own state space."""
        return self.ids[name] << (SHARED_SHIFT if self.is_shared(name) else GLOBAL_SHIFT)

    def generic_address(self, name: str) -> int:
        return self.address(name) | (SHARED_TAG << GLOBAL_SHIFT if self.is_shared(name) else 0)

    def shared_offsets(self, module: Module, entry: str) -> dict[int, int]:
        """By id. All of a kernel's shared arrays become one allocation, with the dynamic array last."""
        shared = [
            variable for variable in ptx.referenced_variables(module, entry) if variable.space == "shared"
        ]
        offsets, end = {}, SHARED_SINK_BYTES
        for variable in sorted(shared, key=lambda variable: not variable.nbytes):
            end += -end % max(variable.align, _SHARED_ALIGNMENT)
            offsets[self.ids[variable.name]] = end
            end += variable.nbytes
        return {DYNAMIC_ID: end} | offsets
