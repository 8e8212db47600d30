"""Adds to this environment what the machine lacks: nvcc, and PyCUDA."""

import subprocess
import sys
from pathlib import Path

from cuda_harness.build.toolchain import find_tool

PROJECT = Path(__file__).parents[1]


def main() -> None:
    if find_tool("nvcc") is None:
        print("No CUDA toolkit was found, so NVIDIA's compiler is installed from its wheels.", flush=True)
        if not succeeds("pip", "install", "--quiet", "--editable", ".[nvcc]"):
            sys.exit("nvcc could not be installed.")
    if not succeeds("cuda_harness.cli", "install-pycuda"):
        print("Without PyCUDA, scripts cannot be tested, and all kernels will run on the CPU.")


def succeeds(*module_and_arguments: str) -> bool:
    return not subprocess.run([sys.executable, "-m", *module_and_arguments], cwd=PROJECT).returncode


if __name__ == "__main__":
    main()
