"""Mangled names as their author wrote them."""

import subprocess
from functools import cache


@cache
def display_name(mangled: str) -> str:
    """`_ZZ6matmulPKfE4tile` is `tile`."""
    # c++filt comes with the binutils that nvcc's host compiler needs.
    result = subprocess.run(["c++filt", mangled.partition("$")[0] or mangled], capture_output=True, text=True)
    name = result.stdout.strip() or mangled
    return name.rpartition("::")[2] if name[-1] != ")" else name
