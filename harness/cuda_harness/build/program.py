"""What to compile, and the translation unit that wraps the user's source."""

import json
from pathlib import Path

from msgspec import Struct

from cuda_harness.errors import CaseError

PROBE_FILE = "<name>"
"""The file that diagnostics about a kernel's or symbol's name appear to be in."""
_SIGNATURE_HEADER = Path(__file__).with_name("signature.cuh")


class Program(Struct, frozen=True):
    source: Path
    kernels: tuple[str, ...] = ()
    """C++ names, with their template arguments."""
    symbols: tuple[str, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    options: tuple[str, ...] = ()
    text: str | None = None
    """The source itself, where it is a string that starts at `first_line` of a Python file."""
    first_line: int = 1

    @property
    def names(self) -> tuple[str, ...]:
        """Line N of `PROBE_FILE` concerns the Nth of these."""
        return self.kernels + self.symbols

    @property
    def line_flag(self) -> str:
        """Gives the PTX its source lines. nvcc warns if it gets both."""
        return "-G" if {"-G", "--device-debug"} & set(self.options) else "-lineinfo"

    def asks_for(self, arch: str) -> bool:
        """Whether its options name this architecture, as `-arch=sm_90a` names "90a"."""
        return any(f"_{arch}" in option for option in self.options)

    def wrapper(self) -> str:
        # Not -D flags: nvcc splits those at commas.
        defines = [f"#define {name} {value}" for name, value in self.defines]
        # Defining them again draws a warning if the source changed one, even through #undef.
        lines = [*defines, self._inclusion(), '#line 1 "<defines>"', *defines, _include(_SIGNATURE_HEADER)]
        lines.append(f'#line 1 "{PROBE_FILE}"')
        # Taking an address instantiates the template and puts the mangled name in the PTX.
        for number, name in enumerate(self.kernels):
            lines.append(
                f"__device__ void* __harness_kernel_{number} = (void*){name}; "
                f"__device__ auto __harness_signature_{number} = __harness::describe((decltype(&{name}))0);"
            )
        for number, name in enumerate(self.symbols):
            lines.append(
                f"__device__ void* __harness_symbol_{number} = (void*)&{name}; "
                f"__device__ auto __harness_type_{number} = __harness::describe_variable<decltype({name})>();"
            )
        return "\n".join(lines) + "\n"

    def _inclusion(self) -> str:
        if self.text is None:
            return _include(self.source)
        return f"#line {self.first_line} {json.dumps(str(self.source), ensure_ascii=False)}\n{self.text}"


def _include(path: Path) -> str:
    if '"' in str(path) or "\n" in str(path):
        raise CaseError(f"{path}: nvcc cannot include a path with a double quote or a line break in it")
    return f'#include "{path}"'
