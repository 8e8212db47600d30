"""Mangled names as their author wrote them."""

import subprocess
from collections.abc import Sequence
from functools import cache


@cache
def display_name(mangled: str) -> str:
    """`_ZZ6matmulPKfE4tile` is `tile`."""
    (name,) = demangled([mangled])
    return name.rpartition("::")[2] if name[-1] != ")" else name


def demangled(names: Sequence[str]) -> list[str]:
    """Without what we or the compiler have added after a dollar sign."""
    text = "".join(f"{name.partition('$')[0] or name}\n" for name in names)
    # c++filt comes with the binutils that nvcc's host compiler needs.
    return subprocess.run(["c++filt", "-r"], input=text, capture_output=True, text=True).stdout.splitlines()
