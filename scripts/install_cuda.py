"""Adds to this environment what the machine lacks: nvcc, and PyCUDA where it can be built and used."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

from cuda_harness.build.toolchain import find_tool, run_tool

PROJECT = Path(__file__).parents[1]
AGAIN = "Kernels will run on the CPU. To try again, delete this environment."


def main() -> None:
    if find_tool("nvcc") is None:
        print("No CUDA toolkit was found, so NVIDIA's compiler is installed from its wheels.", flush=True)
        if not install("nvcc"):
            sys.exit("nvcc could not be installed.")
    if problem := install_pycuda():
        print(f"PyCUDA is not installed: {problem}. {AGAIN}")


def install_pycuda() -> str | None:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "there is no NVIDIA driver (libcuda.so.1)"
    root = toolkit_root()
    if missing := [name for name in ("cuda.h", "curand.h") if not (root / "include" / name).exists()]:
        return f"building it needs a full CUDA toolkit, and {root}/include lacks {' and '.join(missing)}"
    # Its build takes the toolkit to be the folder above the first nvcc on PATH, even if that is a link.
    return None if install("gpu", PATH=f"{root}/bin:{os.environ['PATH']}") else "its build failed, as above"


def toolkit_root() -> Path:
    """As nvcc itself sees it."""
    steps = run_tool(str(find_tool("nvcc")), "--dryrun", "-E", "-x", "cu", os.devnull).stdout
    top = re.search(r"^#\$ TOP=(.*)", steps, re.MULTILINE)
    return Path(top[1] if top else "/usr").resolve()


def install(extra: str, **environment: str) -> bool:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--editable", f".[{extra}]"]
    return not subprocess.run(command, cwd=PROJECT, env=os.environ | environment).returncode


if __name__ == "__main__":
    main()
