"""Finding and running NVIDIA's compiler."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from cuda_harness.errors import Unavailable

BASE_ARCH = "80"
"""What is compiled for where there is no GPU to ask."""
_OLDEST_MAJOR = 12
_OLDEST_GPU_MAJOR = 5


@dataclass(frozen=True)
class Toolchain:
    nvcc: str
    version: str
    host_compiler: str
    """Its headers end up in the PTX, so its version is part of every cache key."""

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    @cached_property
    def architectures(self) -> list[int]:
        """Such as 80 and 120."""
        listed = re.findall(r"^sm_(\d+)$", run_tool(self.nvcc, "--list-gpu-code").stdout, re.M)
        return sorted(map(int, listed))

    def arch_for(self, device: str, major: int, minor: int) -> str:
        """A GPU also runs what was built for an earlier one of its major version."""
        if usable := [arch for arch in self.architectures if 10 * major <= arch <= 10 * major + minor]:
            return str(usable[-1])
        is_too_old = 10 * major + minor < self.architectures[0]
        cure = "a CUDA 12 toolkit" if is_too_old else "a newer CUDA toolkit"
        raise Unavailable(
            f"nvcc {self.version} cannot build for the {device} (compute capability {major}.{minor}): "
            + ("no supported toolkit can" if major < _OLDEST_GPU_MAJOR else f"put {cure} first on PATH")
        )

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
    found = Toolchain(nvcc, version[1], run_tool("g++", "--version").stdout)
    if found.major < _OLDEST_MAJOR:
        raise Unavailable(f"{nvcc} is of CUDA {found.version}. Put {_OLDEST_MAJOR}.0 or newer first on PATH.")
    return found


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
        errors="surrogateescape",
    )
