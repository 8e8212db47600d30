"""Finding and running NVIDIA's compiler."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cuda_harness.errors import Unavailable


@dataclass(frozen=True)
class Toolchain:
    nvcc: str
    version: str
    host_compiler: str
    """Its headers end up in the PTX, so its version is part of every cache key."""

    @property
    def linking_command(self) -> list[str]:
        """NVIDIA's wheels put nvcc off PATH, and its libraries where it does not look for them."""
        libraries = Path(self.nvcc).parents[1] / "lib"
        name = "nvcc" if shutil.which("nvcc") == self.nvcc else self.nvcc
        return [name, f"-L{libraries}"] if (libraries / "libcudart_static.a").exists() else [name]


@cache
def toolchain() -> Toolchain:
    nvcc = find_tool("nvcc")
    if nvcc is None:
        raise Unavailable(
            "nvcc was not found on PATH, in $CUDA_HOME or in /usr/local/cuda. "
            "Install the CUDA toolkit, or this package's 'nvcc' extra."
        )
    banner = run_tool(nvcc, "--version")
    if not (version := re.search(r"\bV(\d[\d.]*)", banner.stdout)):
        raise Unavailable(f"{nvcc} --version failed: {banner.stdout.strip()}")
    if shutil.which("g++") is None:
        raise Unavailable("g++ was not found on PATH. nvcc needs it as its host compiler.")
    return Toolchain(nvcc, version[1], run_tool("g++", "--version").stdout)


def find_tool(name: str) -> str | None:
    """An installed toolkit comes before NVIDIA's wheels."""
    roots = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    folders = [*os.get_exec_path(), *(f"{root}/bin" for root in roots if root)]
    folders += (str(folder) for entry in sys.path for folder in Path(entry).glob("nvidia/cu*/bin"))
    return shutil.which(name, path=os.pathsep.join(folders))


def run_tool(*command: str | Path, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    """Both output streams end up in `stdout`, in English, since we read the diagnostics."""
    return subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | {"LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
